package bus

import (
	"context"
	"encoding/json"
	"fmt"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

const filesVersion = 1

type storedFiles struct {
	Version int         `json:"version"`
	Files   []plan.File `json:"files"`
}

// SaveFiles stores the list of a data set's files, and returns the blob's name.
func SaveFiles(ctx context.Context, blobs Blobs, files []plan.File) (string, error) {
	data, err := json.Marshal(storedFiles{filesVersion, files})
	if err != nil {
		return "", fmt.Errorf("encode a list of files: %w", err)
	}
	return save(ctx, blobs, data)
}

// LoadFiles undoes SaveFiles. The list is never nil.
func LoadFiles(ctx context.Context, blobs Blobs, name string) ([]plan.File, error) {
	var stored storedFiles
	if err := loadJSON(ctx, blobs, name, &stored); err != nil && stored.Version <= filesVersion {
		return nil, fmt.Errorf("load a step's list of files: %w", err)
	}
	if stored.Version != filesVersion {
		return nil, fault.OtherVersion(fault.Final, "a step's list of files", stored.Version, filesVersion)
	}
	return append([]plan.File{}, stored.Files...), nil
}
