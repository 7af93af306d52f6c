package plan

import (
	"cmp"
	"slices"
)

// Resources say what a stage's tasks reserve, and where and how many of them may run.
type Resources struct {
	// Map and Reduce are what each task of that kind reserves. Read them with Job.MapNeeds and Job.ReduceNeeds. A
	// listing reserves nothing but its slot.
	Map    Needs `json:"map,omitzero"`
	Reduce Needs `json:"reduce,omitzero"`
	// Labels are those that an executor must have to run any of the stage's tasks, the listing included.
	Labels []string `json:"labels,omitempty"`
	// MaxRunning limits the stage's tasks that run at once. Zero is no limit. The job's MaxRunning applies as well.
	MaxRunning int `json:"max_running,omitempty"`
	// NotPreemptible keeps the stage's attempts from being stopped to make room for another job.
	NotPreemptible bool `json:"not_preemptible,omitempty"`
	// Positions says where the job file sets task_cpus, task_gpus and needs.
	Positions Positions `json:"positions,omitempty"`
}

// Needs are what one task reserves on its executor for as long as it runs.
type Needs struct {
	// CPUs is a number of slots. Zero means that the job does not say: the task then takes one slot.
	CPUs int `json:"cpus,omitempty"`
	// Memory is in bytes. It also limits each of the task's commands, with its children. A task that needs more than an
	// executor offers runs there alone.
	Memory int64 `json:"memory,omitempty"`
	GPUs   int   `json:"gpus,omitempty"`
	// Advisory marks needs that were written for another cluster, as Hadoop's are, and so must never fail a job. Memory
	// is then no limit, and a task that needs more slots than an executor has takes all that it has.
	Advisory bool `json:"advisory,omitempty"`
}

// Slots returns the number of slots that the task takes on an executor that has the given number. The task cannot run
// there if that is more than the executor has.
func (n Needs) Slots(offered int) int {
	if n.Advisory {
		return max(1, min(n.CPUs, offered))
	}
	return max(1, n.CPUs)
}

// MemoryLimit returns the most bytes that a command and its children may use, or zero for no limit.
func (n Needs) MemoryLimit() int64 {
	if n.Advisory {
		return 0
	}
	return n.Memory
}

// OpenMPVariables set the number of threads of OpenMP, and of the libraries that follow it if their own is not set.
var OpenMPVariables = []string{"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "NUMEXPR_NUM_THREADS"}

// ThreadVariables are all those by which a command's libraries are told how many threads to start. The further ones are
// for Apple's Accelerate, Numba, Rust's Rayon, Polars, TensorFlow and joblib.
var ThreadVariables = slices.Concat(OpenMPVariables, []string{
	"VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT",
})

// MapNeeds returns what each map of a stage reserves.
func (j *Job) MapNeeds(stage *Stage) Needs {
	return j.withDefaults(stage.Resources.Map, stage.MapsRunCommands())
}

// ReduceNeeds returns what each reduce of a stage reserves.
func (j *Job) ReduceNeeds(stage *Stage) Needs {
	return j.withDefaults(stage.Resources.Reduce, stage.Shuffle != nil && stage.Shuffle.Reducer.IsProcess())
}

// withDefaults applies the job's TaskMemory. Needs are those of a task's commands, so a task that runs none, such as a
// built-in reducer after a mapper that needs a GPU, has no needs.
func (j *Job) withDefaults(needs Needs, runsCommands bool) Needs {
	if !runsCommands {
		return Needs{}
	}
	needs.Memory = cmp.Or(needs.Memory, j.TaskMemory)
	return needs
}

// MapsRunCommands reports whether any of the stage's maps starts a process.
func (s *Stage) MapsRunCommands() bool {
	for _, source := range s.Sources {
		if source.Mapper.IsProcess() {
			return true
		}
	}
	return s.Shuffle != nil && s.Shuffle.Combiner.IsProcess()
}

// IsProcess reports whether the command exists and is not a built-in.
func (c *Command) IsProcess() bool { return c != nil && c.Builtin == "" }

// PoolName returns the pool whose share the job uses.
func (j *Job) PoolName() string { return cmp.Or(j.Pool, j.Owner) }

// Positions maps keys of a job file to where they are written, as in "job.toml:7". With them, a setting that only the
// coordinator can check is still refused with its line.
type Positions map[string]string

// Prefix returns the start of a message about a key, such as "job.toml:7: ", or "" if its position is unknown.
func (p Positions) Prefix(key string) string {
	if p[key] == "" {
		return ""
	}
	return p[key] + ": "
}
