package recordcheck

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// ReadPrivateKey reads what `openssl genpkey -algorithm ed25519` writes.
func ReadPrivateKey(file string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](file, x509.ParsePKCS8PrivateKey,
		"an unencrypted Ed25519 private key in PEM; make one with --generate, or `openssl genpkey -algorithm ed25519`")
}

// ReadPublicKey reads what `openssl pkey -pubout` writes.
func ReadPublicKey(file string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](file, x509.ParsePKIXPublicKey,
		"an Ed25519 public key in PEM; `openssl pkey -pubout -in PRIVATE` gives one")
}

func readKey[K any](file string, parse func([]byte) (any, error), wanted string) (key K, err error) {
	f, err := os.Open(file)
	if err != nil {
		return key, fmt.Errorf("%w; --key takes %s", err, wanted)
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	if block, _ := pem.Decode(plaintext.Decode(data)); block != nil {
		parsed, _ := parse(block.Bytes)
		if key, ok := parsed.(K); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf("%s is not %s", file, wanted)
}

// GenerateKey writes a new private key to file, and its public key to file.pub. It overwrites neither.
func GenerateKey(file string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	privateDER, _ := x509.MarshalPKCS8PrivateKey(private) // neither can fail for Ed25519
	publicDER, _ := x509.MarshalPKIXPublicKey(public)
	if err := writeNew(file, &pem.Block{Type: "PRIVATE KEY", Bytes: privateDER}, 0o600); err != nil {
		return err
	}
	if err := writeNew(file+".pub", &pem.Block{Type: "PUBLIC KEY", Bytes: publicDER}, 0o644); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	return nil
}

func writeNew(file string, block *pem.Block, mode os.FileMode) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("%w; name a new file, or leave out --generate", err)
	}
	return errors.Join(pem.Encode(f, block), f.Close())
}

// A keyPair is a dsse.SignerVerifier. It needs its private half only to sign.
type keyPair struct {
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func (k keyPair) KeyID() (string, error)   { return dsse.SHA256KeyID(k.public) }
func (k keyPair) Public() crypto.PublicKey { return k.public }

func (k keyPair) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

func (k keyPair) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(k.public, data, signature) {
		return errors.New("the signature is not this key's")
	}
	return nil
}
