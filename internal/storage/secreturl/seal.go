package secreturl

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"sluice/internal/fault"
)

// A sealed URL has each secret part replaced by its AES-GCM ciphertext, in base64 between two sealMarks:
//
//	https://ann:pw@host/a.gz?sig=1   becomes   https://␁…␁@host/a.gz?␁…␁
//
// The nonce is a keyed hash of the secret, so that one URL always seals to the same text and an unchanged
// job keeps the same plan. The key comes from the cluster's token, which the client and the executors
// share. Without a cluster it comes from a private file that is kept apart from the history.
const (
	sealMark = "\x01"
	// dateMark delimits a date that package template has yet to fill in. Dates stay readable, because a
	// coordinator fills them in for each run of a schedule.
	dateMark = "\x00"
)

type tokenKey struct{}

// WithClusterToken returns a context in which URLs are sealed for the cluster with that token.
func WithClusterToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// KeyFile is where the key for local runs is kept. It is created when a URL first needs it. If it is empty
// or cannot be created, the key lasts only as long as this process. Set it before any other call.
var KeyFile string

var localSecret = sync.OnceValue(func() string {
	fresh := rand.Text()
	if _, err := os.Stat(KeyFile); err != nil && KeyFile != "" {
		createKeyFile(fresh)
	}
	if stored, err := os.ReadFile(KeyFile); err == nil && len(stored) >= len(fresh) {
		return string(stored)
	}
	return fresh
})

// createKeyFile links a complete file into place, so that runs that start together agree on one key.
func createKeyFile(secret string) {
	_ = os.MkdirAll(filepath.Dir(KeyFile), 0o700)
	file, err := os.CreateTemp(filepath.Dir(KeyFile), ".key-")
	if err != nil {
		return
	}
	_, err = file.WriteString(secret)
	if errors.Join(err, file.Sync(), file.Close()) == nil {
		_ = os.Link(file.Name(), KeyFile)
	}
	_ = os.Remove(file.Name())
}

// keyedHash is an HMAC under the context's key. Each purpose gives unrelated results.
func keyedHash(ctx context.Context, purpose, text string) []byte {
	secret, onCluster := ctx.Value(tokenKey{}).(string)
	if !onCluster {
		secret = localSecret()
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("sluice url " + purpose + "\x00" + text))
	return mac.Sum(nil)
}

// Digest returns a short hash that distinguishes secrets, and from which none can be guessed without the key.
func Digest(ctx context.Context, secret string) string {
	return base64.RawURLEncoding.EncodeToString(keyedHash(ctx, "digest", secret)[:12])
}

func newCipher(ctx context.Context) cipher.AEAD {
	block, _ := aes.NewCipher(keyedHash(ctx, "key", "")) // The key has a valid length.
	gcm, _ := cipher.NewGCM(block)
	return gcm
}

// Seal encrypts a URL's user info and query. It returns a location that has neither, or that is already
// sealed, unchanged.
func Seal(ctx context.Context, location string) (string, error) {
	if Public(location) == location || strings.Contains(location, sealMark) {
		return location, nil
	}
	if token, onCluster := ctx.Value(tokenKey{}).(string); onCluster && token == "" {
		refused := fault.New(fault.Refused, "the password or query of %s can only be sent to a cluster encrypted with its token", Public(location))
		return "", refused.WithNext("set SLUICE_TOKEN, or pass --token-file")
	}
	gcm := newCipher(ctx)
	seal := func(secret string) string {
		pieces := strings.Split(secret, dateMark)
		for i := 0; i < len(pieces); i += 2 {
			nonce := keyedHash(ctx, "nonce", pieces[i])[:gcm.NonceSize()]
			pieces[i] = sealMark + base64.RawURLEncoding.EncodeToString(gcm.Seal(nonce, nonce, []byte(pieces[i]), nil)) + sealMark
		}
		return strings.Join(pieces, dateMark)
	}
	u := Split(location)
	if u.User != "" {
		u.User = seal(strings.TrimSuffix(u.User, "@")) + "@"
	}
	if u.Query != "" {
		u.Query = u.Query[:1] + seal(u.Query[1:])
	}
	return u.String(), nil
}

// Unseal is the inverse of Seal. It returns a location that is not sealed unchanged.
func Unseal(ctx context.Context, location string) (string, error) {
	if !IsHTTP(location) || !strings.Contains(location, sealMark) {
		return location, nil
	}
	gcm, pieces := newCipher(ctx), strings.Split(location, sealMark)
	for i := 1; i < len(pieces); i += 2 {
		sealed, _ := base64.RawURLEncoding.DecodeString(pieces[i]) // A piece that does not decode is rejected by the decryption below.
		sealed = append(sealed, make([]byte, max(0, gcm.NonceSize()-len(sealed)))...)
		secret, err := gcm.Open(nil, sealed[:gcm.NonceSize()], sealed[gcm.NonceSize():], nil)
		if err != nil {
			failure := fault.New(fault.Final, "the password or query of %s was stored encrypted, with another cluster token or key file", Public(location))
			return "", failure.WithNext("run the job, or add its schedule, again")
		}
		pieces[i] = string(secret)
	}
	return strings.Join(pieces, ""), nil
}
