package fields

import (
	"strings"
	"testing"
)

func TestAFileThatGivesNoSizeIsStillBounded(t *testing.T) {
	if _, err := ReadBytes("/proc/self/status", 10); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}
