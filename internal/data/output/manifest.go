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

// ManifestName is the file that marks an output as complete, and lists its files.
const ManifestName = "_SUCCESS"

const manifestVersion = 1

// A manifest is the JSON in an output's _SUCCESS.
type manifest struct {
	Version  int              `json:"version"`
	Job      string           `json:"job"`
	Files    []manifestFile   `json:"files"`
	Counters map[string]int64 `json:"counters"`
	Provenance
	// SkippedLines lists the skipped lines of a single-file output, which has no _skipped folder.
	SkippedLines []string `json:"skipped_lines,omitempty"`

	// file is where the manifest was read from.
	file storage.Info
}

// Provenance is what a manifest records about how its output was made.
type Provenance struct {
	// LeftOut lists the unfinished input lines that the job ignored.
	LeftOut plan.LeftOut `json:"left_out,omitzero"`
	// Series describes the dated outputs that this one belongs to, for keep_outputs. It is nil unless the output's
	// location has a date.
	Series *plan.Series `json:"series,omitempty"`
	// Origin records the input and code, for if_exists = "update". It is nil if the job's commands were not observed.
	Origin *plan.Origin `json:"origin,omitempty"`
}

type manifestFile struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
	// Kind is set for a file that is not part of the job's result.
	Kind plan.PartKind `json:"kind,omitempty"`
}

// names returns the set of paths that belong to the output, including the manifest itself.
func (m manifest) names() map[string]bool {
	names := map[string]bool{ManifestName: m.Version == manifestVersion}
	for _, file := range m.Files {
		names[file.Name] = true
	}
	return names
}

// readManifest returns an empty manifest if the folder has none, or one that is not Sluice's, such as
// Hadoop's empty _SUCCESS. For a manifest of another version, it sets only Version.
func readManifest(ctx context.Context, files storage.Store, folder string) (manifest, error) {
	return readManifestFile(ctx, files, storage.Join(folder, ManifestName))
}

func readManifestFile(ctx context.Context, files storage.Store, location string) (manifest, error) {
	info, err := files.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{}, nil
	}
	if err != nil || !info.Mode.IsRegular() || info.Size == 0 {
		return manifest{}, err
	}
	m := manifest{file: info}
	understood, err := readJSON(ctx, files, info.File, &m)
	if m.Version != manifestVersion {
		return manifest{Version: m.Version}, err
	}
	if !understood {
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

// A digest is an io.Writer that computes the size and checksum for a manifest entry.
type digest struct {
	size int64
	crc  uint32
}

func (t *digest) Write(p []byte) (int, error) {
	t.size += int64(len(p))
	t.crc = crc32.Update(t.crc, crc32.MakeTable(crc32.Castagnoli), p)
	return len(p), nil
}

func (t *digest) checksum() string { return fmt.Sprintf("crc32c:%08x", t.crc) }
