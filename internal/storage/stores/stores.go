// Package stores picks the storage.Store for a location. It is the only package that imports every
// store: to add one, write its package and add its URL scheme to byScheme.
package stores

import (
	"context"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/internal/storage/hdfs"
	"sluice/internal/storage/https"
	"sluice/internal/storage/local"
	"sluice/internal/storage/node"
	"sluice/internal/storage/s3"
	"sluice/internal/storage/secreturl"
)

// A registration is a store and its error message for a URL without a host. The message is "" if such a URL is
// allowed.
type registration struct {
	store  storage.Store
	noHost string
}

var onS3 = registration{s3.New(), "names no bucket; write s3://BUCKET/key"}

var onHTTP = registration{https.New(), "names no server; write https://HOST/path"}

var byScheme = map[string]registration{
	"s3": onS3, "s3a": onS3, "s3n": onS3,
	"https": onHTTP, "http": onHTTP,
	"hdfs": {hdfs.New(), ""},
	"node": {node.Store{}, "names no executor; write node://NAME/path"},
}

// redirect is nil except on a launched host.
var redirect func(location string, own storage.Store) storage.Store

// Redirect lets a function replace the store of any location, for the rest of the process. A launched host uses it to
// make plain paths mean the launching machine's files. Call it before any goroutine calls For.
func Redirect(route func(location string, own storage.Store) storage.Store) { redirect = route }

// For returns the store that holds a location. It does no I/O.
func For(location string) (storage.Store, error) {
	own, err := Own(location)
	if err != nil || redirect == nil {
		return own, err
	}
	return redirect(location, own), nil
}

// IsLocal reports whether a location is a path that this machine's programs can open.
func IsLocal(location string) bool {
	store, _ := For(location)
	return store == storage.Store(local.Store{})
}

// Own is For without regard to Redirect.
func Own(location string) (storage.Store, error) {
	root, _ := storage.SplitRoot(location)
	scheme, host, _ := strings.Cut(root, "://")
	if root == "" {
		return local.Store{}, nil
	}
	registered, ok := byScheme[scheme]
	if !ok && secreturl.IsHTTP(location) { // People also write HTTPS://.
		registered, ok = onHTTP, true
	}
	if !ok {
		return nil, fault.New(fault.Refused, "%s: this kind of storage is not supported; use a path, s3://, hdfs://, node:// or https://", withoutSecrets(location))
	}
	if host == "" && registered.noHost != "" {
		return nil, fault.New(fault.Refused, "%s %s", secreturl.Public(location), registered.noHost)
	}
	return registered.store, nil
}

// Resolve calls Resolve on a location's store.
func Resolve(ctx context.Context, location string) (string, error) {
	s, err := For(location)
	if err != nil {
		return "", err
	}
	return s.Resolve(ctx, location)
}

// withoutSecrets drops the user info and query of a URL with an unknown scheme, which may be a mistyped https.
func withoutSecrets(location string) string {
	u := secreturl.Split(location)
	return u.Scheme + u.HostAndPath
}
