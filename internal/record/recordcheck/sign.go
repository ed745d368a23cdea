package recordcheck

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://github.com/reprise-eval/reprise/trial/v1"
	// largestEnvelope is far above the 2 kB that one takes.
	largestEnvelope = 1 << 20
)

// A statement is an in-toto attestation statement.
type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     predicate `json:"predicate"`
}

type subject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

type predicate struct {
	Task       string          `json:"task"`
	TaskDigest string          `json:"task_digest"`
	Agent      string          `json:"agent"`
	Model      *string         `json:"model"`
	Score      *float64        `json:"score"`
	Verdict    *result.Verdict `json:"verdict"`
	// Settings is the digest of the job's settings. A bundle has those, but not the job.json that was signed.
	Settings string `json:"settings_sha256"`
	// PublicKey lets damage to an envelope show without a key to check it with. It says nothing of who signed.
	PublicKey ed25519.PublicKey `json:"public_key"`
}

// statementFor returns the statement to sign for a trial as it is.
func statementFor(rec record.TrialFolder, jobDigest string, key ed25519.PublicKey) ([]byte, error) {
	manifest, err := evidence.HashFile(rec.Path(record.ManifestFile))
	if err != nil {
		return nil, err
	}
	s, err := rec.Summary()
	if err != nil {
		return nil, err
	}
	return json.Marshal(statement{
		Type: statementType, PredicateType: predicateType,
		Subject: []subject{
			{rec.Within(record.ManifestFile), map[string]string{"sha256": manifest}},
			{record.JobFile, map[string]string{"sha256": jobDigest}},
		},
		Predicate: predicate{s.Task, s.TaskDigest, s.Agent, s.Model, s.Score, s.Verdict, rec.Job.SettingsDigest(), key},
	})
}

// Sign signs trials of one job, replacing earlier signatures. The caller has verified them.
func Sign(ctx context.Context, key ed25519.PrivateKey, j *record.Job, plans []record.Plan) error {
	pair := keyPair{key.Public().(ed25519.PublicKey), key}
	signer, err := dsse.NewEnvelopeSigner(pair)
	if err != nil {
		return err
	}
	jobDigest, err := j.Digest()
	if err != nil {
		return err
	}
	for _, plan := range plans {
		rec := j.Trial(plan)
		payload, err := statementFor(rec, jobDigest, pair.public)
		if err != nil {
			return err
		}
		envelope, err := signer.SignPayload(ctx, payloadType, payload)
		if err != nil {
			return err
		}
		if err := record.WriteFile(rec.Path(record.SignatureFile), encodeEnvelope(payload, envelope.Signatures[0])); err != nil {
			return err
		}
	}
	return nil
}

func encodeEnvelope(payload []byte, signature dsse.Signature) []byte {
	data, _ := json.Marshal(dsse.Envelope{
		PayloadType: payloadType,
		Payload:     base64.StdEncoding.EncodeToString(payload),
		Signatures:  []dsse.Signature{signature},
	})
	return append(data, '\n')
}

// openEnvelope returns a statement and the key that signed it, if the file is byte for byte as Sign writes it.
func openEnvelope(ctx context.Context, file string) ([]byte, ed25519.PublicKey, error) {
	f, err := evidence.OpenRegular(file)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, largestEnvelope))
	if err != nil {
		return nil, nil, err
	}
	damaged := errors.New("it is not a whole, signed statement")
	var envelope dsse.Envelope
	var said statement
	if json.Unmarshal(data, &envelope) != nil {
		return nil, nil, damaged
	}
	payload, err := envelope.DecodeB64Payload()
	if err != nil || json.Unmarshal(payload, &said) != nil || len(said.Predicate.PublicKey) != ed25519.PublicKeySize {
		return nil, nil, damaged
	}
	key := said.Predicate.PublicKey
	checker, err := dsse.NewEnvelopeVerifier(keyPair{public: key})
	if err != nil {
		return nil, nil, err
	}
	accepted, err := checker.Verify(ctx, &envelope)
	if err != nil {
		return nil, nil, damaged
	}
	raw, _ := base64.StdEncoding.DecodeString(accepted[0].Sig.Sig)
	if !bytes.Equal(data, encodeEnvelope(payload, dsse.Signature{KeyID: accepted[0].KeyID, Sig: base64.StdEncoding.EncodeToString(raw)})) {
		return nil, nil, damaged
	}
	return payload, key, nil
}

// signature checks a trial's signature, and returns the key that made it. It returns nil if there is none, if the trial
// has changed since, or if another key was asked for.
func (v *inspector) signature(ctx context.Context, rec record.TrialFolder, m *record.Manifest) ed25519.PublicKey {
	path := rec.Within(record.SignatureFile)
	payload, key, err := openEnvelope(ctx, rec.Path(record.SignatureFile))
	var now []byte
	if err == nil {
		now, err = statementFor(rec, v.jobDigest, key)
	}
	var lack string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		lack = "the trial has no signature"
	case err != nil:
		v.problem(record.Unreadable(path, err))
		return nil
	case v.Key != nil && !v.Key.Equal(key):
		id, _ := dsse.SHA256KeyID(key)
		lack = fmt.Sprintf("it was signed by another key (%s)", id)
	case !bytes.Equal(payload, now) || m.Open:
		lack = "the trial or " + record.JobFile + " has changed since it was signed"
		if v.Key == nil {
			v.note("%s: %s.", rec.ID, lack)
		}
	case v.Key == nil:
		v.note("There are signatures, which mean nothing until you pass the signer's public key with --key.")
	}
	if lack == "" {
		return key
	} else if v.Key != nil {
		v.problem(record.Problem{Path: path, Kind: Unsigned, Detail: lack})
	}
	return nil
}
