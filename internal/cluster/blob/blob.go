// Package blob stores the immutable data that is too large for a message: plans, bundles, split
// layouts and file lists. A blob is named by the hash of its content, and messages carry only that name.
//
// A cluster keeps its blobs in an ObjectStore, and a local run in a Folder. Most callers use a typed
// pair such as SavePlan and LoadPlan.
package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A Store holds blobs where the client, the coordinator and the executors can all read them.
type Store interface {
	// Put stores a blob atomically, and is harmless to repeat. It may read the content more than once, and rewinds
	// it first if it is an io.Seeker.
	Put(ctx context.Context, name string, content io.WriterTo) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// A Folder is a Store for a single machine: an existing directory with one file for each blob.
type Folder string

// Put implements Store.
func (f Folder) Put(ctx context.Context, name string, content io.WriterTo) error {
	path, err := f.path(name)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(string(f), ".put-")
	if err != nil {
		return err
	}
	// Closing the file interrupts a long copy.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	_, err = content.WriteTo(file)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Open implements Store.
func (f Folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	path, err := f.path(name)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (f Folder) path(name string) (string, error) {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return "", fmt.Errorf("%q is not the name of a blob", name)
	}
	return filepath.Join(string(f), name), nil
}

// Save stores data under its SHA-256 hash, and returns that name.
func Save(ctx context.Context, blobs Store, data []byte) (string, error) {
	sum := sha256.Sum256(data)
	name := hex.EncodeToString(sum[:])
	return name, blobs.Put(ctx, name, bytes.NewReader(data))
}

// LoadJSON decodes a blob into value.
func LoadJSON(ctx context.Context, blobs Store, name string, value any) error {
	content, err := blobs.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return json.NewDecoder(content).Decode(value)
}
