package network

import (
	"strings"
	"testing"
)

func TestParseService(t *testing.T) {
	for text, want := range map[string]string{
		"Licence.Lab.:27000": "licence.lab:27000", "licence:1=10.0.0.5": "licence:1=10.0.0.5", "127.0.0.1:9": "127.0.0.1:9",
		"licence:1=fd00::5": "licence:1=fd00::5",
	} {
		if s, err := ParseService(text); err != nil || s.String() != want {
			t.Errorf("%s: got %v, %v", text, s, err)
		}
	}
	for text, want := range map[string]string{
		"licence": "a host and a port", "licence:0": "a host and a port", "27000@licence": "a host and a port",
		"licence:70000": "a host and a port", "10.0.0.5:27000": "licence:27000=10.0.0.5", "*.lab:1": "not a host name",
		"licence:1=": "or an address",
	} {
		if _, err := ParseService(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
