package blob

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"

	"sluice/internal/storage/secreturl"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// SavePlan stores a job's plan as JSON, and returns the blob's name. It encrypts the secrets in input URLs.
func SavePlan(ctx context.Context, blobs Store, job *plan.Job) (string, error) {
	job, err := secreturl.SealJob(ctx, job)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(job)
	if err != nil {
		return "", fault.New(fault.Refused, "encode the plan: %w", err)
	}
	// encoding/json replaces invalid UTF-8 with this escape. A path or separator changed that way would give a
	// wrong answer.
	if bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return "", fault.New(fault.Refused, "a path, command or setting of the job is not valid UTF-8")
	}
	return saveAs(ctx, blobs, "the plan", data)
}

func saveAs(ctx context.Context, blobs Store, what string, data []byte) (string, error) {
	name, err := Save(ctx, blobs, data)
	if err != nil {
		return "", fmt.Errorf("store %s: %w", what, err)
	}
	return name, nil
}

// LoadPlan reads a plan that SavePlan stored.
func LoadPlan(ctx context.Context, blobs Store, name string) (*plan.Job, error) {
	var job plan.Job
	if err := LoadJSON(ctx, blobs, name, &job); err != nil && job.Version <= plan.Version {
		return nil, fmt.Errorf("load the plan: %w", err)
	}
	if job.Version != plan.Version {
		return nil, fault.OtherVersion(fault.Refused, "the plan", job.Version, plan.Version)
	}
	return &job, nil
}

const layoutVersion = 1

// A storedLayout is encoded with gob, because JSON cannot hold a file name that is not valid UTF-8.
type storedLayout struct {
	Version int
	Layout  plan.Layout
}

// SaveLayout stores a stage's layout, and returns the blob's name.
func SaveLayout(ctx context.Context, blobs Store, layout *plan.Layout) (string, error) {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(storedLayout{layoutVersion, *layout}); err != nil {
		return "", fmt.Errorf("encode the list of splits: %w", err)
	}
	return saveAs(ctx, blobs, "the list of splits", data.Bytes())
}

// LoadLayout reads a layout that SaveLayout stored.
func LoadLayout(ctx context.Context, blobs Store, name string) (*plan.Layout, error) {
	var stored storedLayout
	content, err := blobs.Open(ctx, name)
	if err == nil {
		err = errors.Join(gob.NewDecoder(content).Decode(&stored), content.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("load the list of splits: %w", err)
	}
	if stored.Version != layoutVersion {
		return nil, fault.OtherVersion(fault.Final, "the list of splits", stored.Version, layoutVersion)
	}
	return &stored.Layout, nil
}

const filesVersion = 1

type storedFiles struct {
	Version int         `json:"version"`
	Files   []plan.File `json:"files"`
}

// SaveFiles stores the list of a data set's files, and returns the blob's name.
func SaveFiles(ctx context.Context, blobs Store, files []plan.File) (string, error) {
	data, err := json.Marshal(storedFiles{filesVersion, files})
	if err != nil {
		return "", fmt.Errorf("encode a list of files: %w", err)
	}
	return Save(ctx, blobs, data)
}

// LoadFiles reads a list that SaveFiles stored. The list is never nil.
func LoadFiles(ctx context.Context, blobs Store, name string) ([]plan.File, error) {
	var stored storedFiles
	if err := LoadJSON(ctx, blobs, name, &stored); err != nil && stored.Version <= filesVersion {
		return nil, fmt.Errorf("load a step's list of files: %w", err)
	}
	if stored.Version != filesVersion {
		return nil, fault.OtherVersion(fault.Final, "a step's list of files", stored.Version, filesVersion)
	}
	return append([]plan.File{}, stored.Files...), nil
}
