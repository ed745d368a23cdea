package mirror

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// BundleVariables are those from which programs take a file of certificates to trust.
var BundleVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
	"CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY",
}

// SystemBundles are where distributions keep the certificates that they trust.
var SystemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// addedCertificates matches those that an administrator has added to the system's.
var addedCertificates = []string{"/usr/local/share/ca-certificates/*", "/etc/pki/ca-trust/source/anchors/*"}

// readCertificates joins the certificates that the user's settings name with the system's, if any are named or were added.
func (l *loader) readCertificates() {
	named := l.bundles
	for _, variable := range BundleVariables {
		if value := os.Getenv(variable); strings.Contains(value, "/") { // conda's may also be true or false
			named = append(named, value)
		}
	}
	named = slices.DeleteFunc(named, func(name string) bool { return name == "" })
	added := slices.ContainsFunc(addedCertificates, func(pattern string) bool {
		found, _ := filepath.Glob(pattern)
		return len(found) > 0
	})
	if len(named) == 0 && !added {
		return
	}
	seen := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(named, SystemBundles)))) {
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = home(rest)
		}
		files, _ := filepath.Glob(name + "/*")
		for _, file := range append(files, name) {
			text, _ := os.ReadFile(file) // A mirror that needs a missing certificate fails its check.
			l.addCertificates(text, seen)
		}
	}
}

// addCertificates takes the certificates of a PEM file, and never a key that it holds as well.
func (l *loader) addCertificates(text []byte, seen map[string]bool) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
			seen[string(block.Bytes)] = true
			l.Certificates = append(l.Certificates, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
	}
}

// TLS returns a configuration that trusts the user's certificates besides the system's.
func (s *Settings) TLS() *tls.Config {
	if s.Certificates == nil {
		return &tls.Config{}
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(s.Certificates)
	return &tls.Config{RootCAs: pool}
}
