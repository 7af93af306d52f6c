package local

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sluice/executor"
	"sluice/internal/cluster/launch"
	"sluice/internal/fault"
)

// StartHost does the work of a launch.StartFunc: it starts the executor of a run that another machine has launched. As
// in a local run, its working files are in a scratch folder, and its cache is the user's.
func StartHost(agent *launch.Agent, options Options) (_ http.Handler, stop func() error, err error) {
	c := &Cluster{}
	worker, err := c.startHost(agent, options)
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return worker.Handler(), c.Close, nil
}

func (c *Cluster) startHost(agent *launch.Agent, options Options) (*executor.Executor, error) {
	pool := c.startPool()
	if err := c.makeScratch(options); err != nil {
		return nil, err
	}
	// The runner resolves links in its folders, and the paths that it makes must be recognised as this host's.
	scratch, err := filepath.EvalSymlinks(c.folder)
	if err != nil {
		return nil, err
	}
	for name, value := range agent.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return c.startExecutor(options, executor.Options{
		Bus: agent.Bus, Name: agent.Name, Pool: pool, LogDir: filepath.Join(scratch, "logs"), History: agent,
		Address: agent.Address, Token: agent.Token, HTTP: agent.HTTP, Launcher: agent.UseLaunchersFiles(scratch),
	})
}

// ScratchForHost returns the first usual place for temporary files that can hold programs, such as a job's scripts.
// Many servers mount /tmp noexec.
func ScratchForHost(cache string) (string, error) {
	places := []string{os.TempDir(), "/var/tmp"}
	if cache != "" {
		places = append(places, filepath.Dir(cache))
	}
	for _, place := range places {
		if canHoldPrograms(place) {
			return place, nil
		}
	}
	return "", fault.New(fault.Refused, "none of %s can hold a job's scripts; name another folder with --scratch", strings.Join(places, ", "))
}

func canHoldPrograms(folder string) bool {
	_ = os.MkdirAll(folder, 0o700) // If this fails, so does the next step.
	file, err := os.CreateTemp(folder, ".sluice-probe-")
	if err != nil {
		return false
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	return file.Chmod(0o700) == nil && unix.Access(file.Name(), unix.X_OK) == nil
}
