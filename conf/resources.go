package conf

import (
	"fmt"
	"slices"
)

const (
	// maxTaskCPUs and maxTaskGPUs catch typos. They are far above what any machine has.
	maxTaskCPUs = 4096
	maxTaskGPUs = 256
	// minTaskMemory catches a forgotten unit: task_memory = 512 would be 512 bytes.
	minTaskMemory = 1 << 20
)

// Resources are what each task of a step reserves, and where and how many of them may run. A zero field sets nothing.
type Resources struct {
	TaskCPUs, TaskGPUs int
	// TaskMemory replaces the job's. MaxRunning applies as well as the job's.
	TaskMemory int64
	MaxRunning int
	// Needs are labels that an executor must have.
	Needs []string
	// Preemptible lets a task be stopped, and run again later, to make room for another job.
	Preemptible bool
}

// settings returns the keys that may also stand above a pipeline, where they are the default for each step.
func (r *Resources) settings() []setting {
	return []setting{
		bind("task_cpus", &r.TaskCPUs, between(1, maxTaskCPUs)),
		bind("task_gpus", &r.TaskGPUs, between(0, maxTaskGPUs)),
		bind("needs", &r.Needs, listOf(checked(CheckLabel))),
		bind("preemptible", &r.Preemptible, boolean),
	}
}

func taskMemory(value any) (int64, error) {
	bytes, err := size(value)
	if err == nil && bytes < minTaskMemory {
		return 0, expected(`at least "1MiB", since a number without a unit is bytes`, value)
	}
	return bytes, err
}

var labelPattern = lazyRegexp(`^[\pL\pN_][\pL\pM\pN_.@=/+-]{0,99}$`)

// CheckLabel returns an error, phrased to follow the name of a key, unless the text can be an executor's label or the
// name of a pool.
func CheckLabel(text string) error {
	if !labelPattern().MatchString(text) {
		return fmt.Errorf("must be one word of at most 100 letters, digits and _ . - + / = @, not %.60q", text)
	}
	return nil
}

// checkResources refuses processors or GPUs that a step asks for itself but has no command to use.
func (s *Step) checkResources() error {
	var key string
	switch {
	case s.runsCommands():
		return nil
	case s.Has("task_cpus") && s.Resources.TaskCPUs > 1:
		key = "task_cpus"
	case s.Has("task_gpus") && s.Resources.TaskGPUs > 0:
		key = "task_gpus"
	default:
		return nil
	}
	return s.Errorf(key, "%s has no effect on a step that runs no command; set it in the step whose command needs it", key)
}

// checkSandboxedGPUs refuses GPUs that a command could not open. Most libraries would silently use the processors instead.
func (j *Job) checkSandboxedGPUs(step Step) error {
	if !j.Sandbox || step.Resources.TaskGPUs == 0 || !step.runsCommands() {
		return nil
	}
	table := j.Table
	if step.Has("task_gpus") {
		table = step.Table
	}
	return table.Errorf("task_gpus", "with sandbox = true a command can open no device, and so no GPU; remove task_gpus or sandbox")
}

func (s *Step) runsCommands() bool {
	isProcess := func(command *Command) bool { return command != nil && command.Builtin == "" }
	hasMapper := slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Mapper != nil })
	return hasMapper || isProcess(s.Reducer) || isProcess(s.Combiner)
}
