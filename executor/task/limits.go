package task

import (
	"os"
	"regexp"

	"sluice/pipes"
)

// Isolation says in a few words what holds this Host's commands, and what would sandbox them.
func (h *Runner) Isolation() string {
	if means := h.pool.Sandboxing(); means != "" {
		return string(h.pool.Isolation()) + "; sandbox by " + means
	}
	return string(h.pool.Isolation()) + "; no sandbox"
}

// applyLimits puts the job's limits on a mapper, combiner or reducer.
func (r *runningAttempt) applyLimits(command *pipes.Command) {
	command.MemoryLimit = r.Plan.TaskMemory
	if !r.Plan.Sandbox {
		return
	}
	command.Sandbox = &pipes.Sandbox{Writable: []string{r.dir.temp()}}
	if r.stage.Sink.TaskOutputDir {
		command.Sandbox.Writable = append(command.Sandbox.Writable, r.staged.SideFolder())
	}
}

// confineSetup sandboxes a setup. It keeps the network, since fetching packages is what it is for,
// and gets a new folder, temp, for what installers would write under /tmp and ~/.cache.
func confineSetup(command *pipes.Command, temp string) error {
	command.Sandbox = &pipes.Sandbox{Writable: []string{temp}, Network: true}
	command.Env = append(command.Env, "TMPDIR="+temp, "XDG_CACHE_HOME="+temp)
	return os.Mkdir(temp, 0o700)
}

// sandboxRefusal matches what programs say when a sandbox has stopped them.
var sandboxRefusal = regexp.MustCompile(`(?i)read-only file system|permission denied|unreachable|resol(ve|ution)|connect`)

// adviceOnLimits says what to try if one of the job's limits may be why a command failed.
func adviceOnLimits(command pipes.Command, ended *pipes.Error) string {
	switch {
	case ended.OverMemory:
		return "raise task_memory, or have the command hold less at once"
	case command.Sandbox == nil || !sandboxRefusal.MatchString(ended.Stderr):
		return ""
	case command.Sandbox.Network:
		return "sandbox is set, so setup may write only in its working folder and $TMPDIR"
	}
	return "sandbox is set, so commands have no network, and may write only in their working folder and $TMPDIR"
}
