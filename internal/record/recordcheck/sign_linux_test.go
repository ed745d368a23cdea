package recordcheck

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

func TestOthersCanReadTheSignature(t *testing.T) {
	rec := graded(t, honest)
	sign(t, rec, testKey)
	var envelope struct {
		PayloadType string
		Payload     []byte
		Signatures  []struct{ Sig []byte }
	}
	succeed(t, json.Unmarshal(must(os.ReadFile(rec.Path(record.SignatureFile))), &envelope))
	signed := fmt.Appendf(nil, "DSSEv1 28 application/vnd.in-toto+json %d %s", len(envelope.Payload), envelope.Payload)
	if !ed25519.Verify(testKey.Public().(ed25519.PublicKey), signed, envelope.Signatures[0].Sig) {
		t.Error("the signature is not over DSSE's encoding")
	}
	var s intoto.Statement
	succeed(t, protojson.Unmarshal(envelope.Payload, &s))
	succeed(t, s.Validate())
	for _, subject := range s.GetSubject() {
		if subject.GetDigest()["sha256"] != must(evidence.HashFile(rec.Job.Path(subject.GetName()))) {
			t.Errorf("the subject %v is not the file", subject)
		}
	}
}

// The prefixes are RFC 8410's, which openssl writes.
func TestKeysInTheStandardEncoding(t *testing.T) {
	write := func(kind, prefix string, key []byte) string {
		file := filepath.Join(t.TempDir(), "key.pem")
		body := base64.StdEncoding.EncodeToString(append([]byte(prefix), key...))
		succeed(t, os.WriteFile(file, fmt.Appendf(nil, "\ufeff-----BEGIN %s KEY-----\r\n%s\r\n-----END %[1]s KEY-----\r\n",
			kind, body), 0o600))
		return file
	}
	private := write("PRIVATE", "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", testKey.Seed())
	public := write("PUBLIC", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", testKey.Public().(ed25519.PublicKey))
	if !must(ReadPrivateKey(private)).Equal(testKey) || !must(ReadPublicKey(public)).Equal(testKey.Public()) {
		t.Error("the keys were misread")
	}
	if _, err := ReadPrivateKey(public); err == nil {
		t.Error("a public key passed for a private one")
	}
}
