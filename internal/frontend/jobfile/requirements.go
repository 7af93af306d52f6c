package jobfile

import (
	"errors"
	"path/filepath"
	"slices"

	"sluice/internal/bundle/requirements"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// requirements records the job's requirements file in the plan, and ships it with every file that it refers to by
// a relative path. They keep their positions relative to each other and to the job's folder.
func (c *compiler) requirements() (*plan.Requirements, error) {
	if c.job.Requirements == "" {
		return nil, nil
	}
	entry, err := c.shipped(c.job.Requirements)
	if errors.Is(err, errDated) {
		c.datedFiles = true
		return nil, nil
	} else if err != nil {
		return nil, c.job.Errorf("requirements", "requirements %w", err)
	}
	file, _ := filepath.Rel(c.folder, storage.Absolute(c.folder, entry.Path)) // Both are absolute.
	found, err := requirements.Read(c.folder, file, c.job.Env)
	if err != nil {
		return nil, c.job.Errorf("requirements", "requirements: %w", err)
	}
	inputs := slices.DeleteFunc(found.Inputs, func(input requirements.Input) bool { return filepath.IsAbs(input.Path) })
	// dir is the job's folder within the bundle's RequirementsFolder. It is nested deep enough that every ../
	// stays inside.
	dir, top := ".", c.folder
	for _, input := range inputs {
		for !filepath.IsLocal(filepath.Join(dir, input.Path)) {
			if top == filepath.Dir(top) {
				return nil, c.job.Errorf("requirements", "requirements: %s leads above the root folder", input.Path)
			}
			dir, top = filepath.Join(filepath.Base(top), dir), filepath.Dir(top)
		}
	}
	for _, input := range inputs {
		c.required = append(c.required, ship.Entry{Path: input.Path, Alias: filepath.Join(plan.RequirementsFolder, dir, input.Path)})
	}
	return &plan.Requirements{File: file, Dir: dir}, nil
}
