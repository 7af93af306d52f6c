package process

import (
	"os"
	"slices"
	"strings"

	"sluice/executor/machine"
	"sluice/internal/plan"
)

// A Share is the part of a machine that a command may use.
type Share struct {
	// Processors is how many it may keep busy. ProcessorsReserved is set if the job asked for that number.
	Processors         int
	ProcessorsReserved bool
	// GPUs is nil if nothing is known of any. GPUsReserved is set if no other task has reserved them.
	GPUs         []string
	GPUsReserved bool
}

// Variables returns the variables that tell a command its share, and that keep numerical libraries from starting a
// thread for every processor of the machine. It leaves out those that the job sets itself, in its own env or in that of
// the given step.
func (s Share) Variables(job plan.Environment, step map[string]string) Env {
	// chosen returns the value that the job gives a variable. A job that inherits the executor's whole environment has
	// not chosen its values, so a reservation comes before them.
	chosen := func(name string, reserved bool) (string, bool) {
		for _, values := range []map[string]string{step, job.Values} {
			if value, isSet := values[name]; isSet {
				return value, true
			}
		}
		// The executor's own list of GPUs would give one GPU to several tasks.
		isPassed := slices.Contains(job.Pass, name) && (name != machine.GPUVariable || !reserved)
		if isPassed || job.Inherit && !reserved {
			return os.LookupEnv(name)
		}
		return "", false
	}

	env := Env{}
	env.Set(s.Processors, plan.ThreadVariables...)
	// Several libraries read OMP_NUM_THREADS only if their own variable is not set, so theirs must not undo the job's choice.
	if threads, isChosen := chosen("OMP_NUM_THREADS", s.ProcessorsReserved); isChosen {
		env.Set(threads, plan.OpenMPVariables...)
	}
	for _, name := range plan.ThreadVariables {
		if _, isChosen := chosen(name, s.ProcessorsReserved); isChosen {
			delete(env, name)
		}
	}
	if _, isChosen := chosen("SLUICE_CPUS", true); !isChosen {
		env.Set(s.Processors, "SLUICE_CPUS")
	}
	if _, isChosen := chosen(machine.GPUVariable, s.GPUsReserved); !isChosen && s.GPUs != nil {
		env[machine.GPUVariable] = strings.Join(s.GPUs, ",")
	}
	const order = "CUDA_DEVICE_ORDER" // It decides which GPU has which number.
	if _, isChosen := chosen(order, false); !isChosen && os.Getenv(order) != "" {
		env[order] = os.Getenv(order)
	}
	return env
}
