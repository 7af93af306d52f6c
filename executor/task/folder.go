package task

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sluice/executor/workdir"
	"sluice/internal/counter"
)

// A attemptDir is an attempt's scratch space. Spills lie in it directly.
type attemptDir string

// work is where commands run, and temp their TMPDIR. inputs holds copies of remote files for a mapper that takes paths.
func (f attemptDir) work() string     { return filepath.Join(string(f), "work") }
func (f attemptDir) temp() string     { return filepath.Join(string(f), "tmp") }
func (f attemptDir) inputs() string   { return filepath.Join(string(f), "inputs") }
func (f attemptDir) counters() string { return filepath.Join(string(f), "counters.json") }

// mapOutput lies beside the folder, which it outlasts.
func (f attemptDir) mapOutput() string { return string(f) + ".out" }

func (f attemptDir) create(counters counter.Set) error {
	if err := os.Mkdir(string(f), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, dir := range []string{f.work(), f.temp()} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	data, err := json.Marshal(counters.Flat())
	if err != nil {
		return err
	}
	return os.WriteFile(f.counters(), data, 0o400)
}

// clear undoes create, and all that commands have done since. A reduce's copied input stays.
func (f attemptDir) clear() error {
	return errors.Join(workdir.RemoveAll(f.work()), workdir.RemoveAll(f.temp()), workdir.RemoveAll(f.inputs()), os.Remove(f.counters()))
}

// allowsPrograms is false only if the folder's disk is known to forbid them.
func (f attemptDir) allowsPrograms() bool {
	probe := string(f) + ".program"
	defer func() { _ = os.Remove(probe) }()
	return os.WriteFile(probe, nil, 0o700) != nil || !errors.Is(unix.Access(probe, unix.X_OK), fs.ErrPermission)
}
