package output

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// ManifestName is the file whose presence says that an output is whole.
const ManifestName = "_SUCCESS"

const manifestVersion = 1

// A manifest is the JSON in an output's _SUCCESS.
type manifest struct {
	Version  int              `json:"version"`
	Job      string           `json:"job"`
	Files    []manifestFile   `json:"files"`
	Counters map[string]int64 `json:"counters"`
	LeftOut  plan.LeftOut     `json:"left_out,omitzero"`
}

type manifestFile struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
}

// names gives the paths that the manifest accounts for, its own among them.
func (m manifest) names() map[string]bool {
	names := map[string]bool{ManifestName: m.Version == manifestVersion}
	for _, file := range m.Files {
		names[file.Name] = true
	}
	return names
}

// readManifest gives an empty manifest for a folder with none, or with one that it cannot
// understand, such as Hadoop's empty _SUCCESS. Of another version's, it gives only that number.
func readManifest(ctx context.Context, files storage.Store, folder string) (manifest, error) {
	info, err := files.Stat(ctx, storage.Join(folder, ManifestName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode.IsRegular() {
		return manifest{}, nil
	}
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	if understood, err := readJSON(ctx, files, info.File, &m); m.Version != manifestVersion {
		return manifest{Version: m.Version}, err
	} else if !understood {
		return manifest{}, err
	}
	return m, nil
}

func readJSON(ctx context.Context, files storage.Store, file plan.File, value any) (understood bool, err error) {
	var text bytes.Buffer
	err = storage.Read(ctx, &text, files, file)
	return err == nil && json.Unmarshal(text.Bytes(), value) == nil, err
}

func writeJSON(ctx context.Context, files storage.Store, location string, value any) error {
	file, err := files.Create(ctx, location)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(value), file.Close()); err != nil {
		file.Discard()
		return err
	}
	return nil
}

// A tally measures the bytes written to it, for the manifest.
type tally struct {
	size int64
	crc  uint32
}

func (t *tally) Write(p []byte) (int, error) {
	t.size += int64(len(p))
	t.crc = crc32.Update(t.crc, crc32.MakeTable(crc32.Castagnoli), p)
	return len(p), nil
}

func (t *tally) checksum() string { return fmt.Sprintf("crc32c:%08x", t.crc) }
