package task

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sluice/executor/depend"
	"sluice/executor/workdir"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/pipes"
)

// observer asks what a command uses beyond the attempt's own files, unless the job says not to.
func (r *runningAttempt) observer() *pipes.Observer {
	if r.Plan.Unobserved {
		return nil
	}
	installed, _ := r.runner.shims() // The command has them already.
	own := []string{r.dir.temp(), r.dir.inputs(), installed.dir}
	if links := linkFolder(); links != "" {
		own = append(own, links)
	}
	return &pipes.Observer{Own: own}
}

// dependencies gives what the commands that a recorder has seen depend on.
func (r *runningAttempt) dependencies(seen *depend.Recorder) depend.Set {
	installed, _ := r.runner.shims() // The commands have had them.
	task := depend.Scope{
		WorkDir: r.dir.work(), Shipped: r.shippedFiles(), Counters: r.dir.counters(), Mounts: map[string]string{},
		Inputs:    []string{filepath.Join(string(r.dir), zoneFile)},
		JobPath:   r.stage.Env["PATH"],
		Variables: append([]string{"HOME"}, r.Plan.Environment.Pass...),
		ByContent: r.Plan.Incremental,
	}
	if task.JobPath == "" {
		task.JobPath = r.Plan.Environment.Values["PATH"]
	}
	for _, mount := range installed.mounts {
		task.Mounts[mount.Source] = mount.Target
	}
	for _, side := range r.stage.Sides {
		task.Inputs = append(task.Inputs, filepath.Join(r.dir.work(), side.Name))
	}
	if !storage.IsURL(r.Staging) {
		task.Inputs = append(task.Inputs, r.Staging)
	}
	if r.getsPaths() {
		for _, piece := range r.Split().Pieces {
			task.Inputs = append(task.Inputs, piece.File.Location)
		}
	}
	return seen.Set(&r.job.checker, task)
}

func (r *runningAttempt) getsPaths() bool {
	return r.Kind == protocol.Map && r.stage.Sources[r.Split().Source].FormatOf(r.Split()).Kind == plan.PathsFormat
}

func (r *runningAttempt) shippedFiles() depend.Shipped {
	return r.runner.locateShipped(r.Job, r.shipped)
}

func (h *Runner) locateShipped(jobID string, prepared *workdir.Prepared) depend.Shipped {
	made := strings.TrimPrefix(prepared.PathPrefix(), prepared.Dir()) // A setup has another folder in every job.
	return depend.Shipped{Dir: prepared.Dir(), VirtualEnv: made + h.virtualenvBin(jobID)}
}

// namedByPlan gives the variables that a stage's commands and their settings name.
func namedByPlan(job *plan.Job, stage *plan.Stage, commands ...*plan.Command) depend.Variable {
	texts := slices.Concat(slices.Collect(maps.Values(job.Environment.Values)), slices.Collect(maps.Values(stage.Env)))
	for _, command := range commands {
		if command != nil {
			texts = append(append(texts, command.Script), command.Argv...)
		}
	}
	return depend.VariablesIn([]byte(strings.Join(texts, "\n")))
}

// commands gives those that the attempt runs.
func (s *Attempt) commands() (commands []*plan.Command) {
	stage := &s.Plan.Stages[s.Stage]
	for i, source := range stage.Sources {
		if s.Kind == protocol.List || s.Kind == protocol.Map && i == s.Split().Source {
			commands = append(commands, source.Mapper)
		}
	}
	if stage.Shuffle != nil && s.Kind != protocol.Reduce {
		commands = append(commands, stage.Shuffle.Combiner)
	}
	if stage.Shuffle != nil && s.Kind != protocol.Map {
		commands = append(commands, stage.Shuffle.Reducer)
	}
	return commands
}

// noteRound tells the scheduler if a map's output cannot serve a loop's later rounds after all.
func (r *runningAttempt) noteRound(set depend.Set, result *protocol.TaskResult) {
	if r.Kind != protocol.Map || !r.stage.Sources[r.Split().Source].LoopInvariant {
		return
	}
	named := namedByPlan(r.Plan, r.stage, r.commands()...) | r.job.checker.VariablesUsed(set, r.shippedFiles())
	if set.Unknown != "" || set.Counters || named&depend.Round != 0 {
		addCounter(result, counter.ReadsRound)
	}
}

// checkShipped fails a command that looked for a file which the job's folder has, but did not ship.
// failure is the command's own, if it had one.
func (r *runningAttempt) checkShipped(f flow, command pipes.Command, seen pipes.Observation, failure error) error {
	for _, name := range depend.NotFound(seen, command.Dir) {
		if _, found := slices.BinarySearch(r.Plan.Unshipped, name); !found {
			continue
		}
		stop := fault.New(fault.Final, "the %s looked for %s, which is in the job's folder but was not shipped", f.role, name)
		stop.Next = adviceToShip(name)
		if failure != nil {
			stop.Stderr = fault.From(failure).Stderr
		}
		return stop
	}
	return failure
}

func adviceToShip(name string) string {
	return `add files = ["` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"]`
}

// unshippedModule gives the file or folder in the job's folder that would be a module, or "".
func (r *runningAttempt) unshippedModule(module string) string {
	name := strings.NewReplacer(".", "/", "::", "/").Replace(module)
	top, _, _ := strings.Cut(name, "/")
	for _, candidate := range []string{top, name, name + ".py", name + ".pm", name + ".rb", name + ".js"} {
		if _, found := slices.BinarySearch(r.Plan.Unshipped, candidate); found {
			return candidate
		}
	}
	return ""
}

func isStaged(staging string, file plan.File) bool {
	_, inside := storage.Within(staging, file.Location)
	return inside
}

// A jobState is what a Host's attempts have found out for one job.
type jobState struct {
	checker depend.Checker
	began   sync.Once
	// verdicts holds the function that gives each set's, and keptSets the sets that have been stored.
	verdicts, keptSets sync.Map
	// byFile has the stages and sources whose mapper names its input file.
	byFile sync.Map

	mu sync.Mutex
	// cachedBytes is how much of the job's work is in this Host's cache.
	cachedBytes int64
	// keptMaps are the keys in the job's progress of each round's maps, and sets counts its dependency sets.
	keptMaps map[stageRound][]string
	sets     map[stageRound]map[string]bool
}

type stageRound struct{ stage, round int }

func (h *Runner) stateOf(jobID string) *jobState {
	state, _ := h.jobs.LoadOrStore(jobID, &jobState{keptMaps: map[stageRound][]string{}, sets: map[stageRound]map[string]bool{}})
	return state.(*jobState)
}
