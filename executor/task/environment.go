package task

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"sluice/executor/locale"
	"sluice/executor/process"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// environment returns the variables of the attempt's commands. Each virtualenv, named by its bin folder, goes
// before the previous one.
func (r *runningAttempt) environment(temp string, virtualenvs ...string) ([]string, error) {
	engine := r.taskVariables()
	engine["TMPDIR"] = temp
	env, err := process.JobEnv(r.Plan, engine, string(r.dir))
	if err != nil {
		return nil, err
	}
	maps.Copy(env, r.stage.Env)
	installed, err := r.runner.launcher.Shims()
	if err != nil {
		return nil, err
	}
	env.PrependPath(installed.Dir)
	for _, bin := range virtualenvs {
		env.UseVirtualenv(bin, r.Plan.Environment.Modules)
	}
	return env.List(), nil
}

func (r *runningAttempt) taskVariables() process.Env {
	env := process.Env{
		"SLUICE_JOB":        r.Job,
		"SLUICE_STEP":       cmp.Or(r.stage.Samples, r.stage.Name),
		"SLUICE_TASK":       r.TaskName(),
		"SLUICE_ATTEMPT":    strconv.Itoa(r.Number),
		"SLUICE_ROUND":      strconv.Itoa(r.Round),
		"SLUICE_COUNTERS":   r.dir.counters(),
		"SLUICE_OUTPUT_DIR": r.dir.output(),
	}
	jobID := protocol.HadoopJobID(r.Job)
	taskID := fmt.Sprintf("%s_%c_%06d", strings.TrimPrefix(jobID, "job_"), r.Kind[0], r.Index)
	env.Set(r.Index, "SLUICE_PARTITION", "mapreduce_task_partition", "mapred_task_partition")
	env.Set(r.Kind == protocol.Map, "mapreduce_task_ismap", "mapred_task_is_map")
	env.Set(jobID, "mapreduce_job_id", "mapred_job_id")
	env.Set("task_"+taskID, "mapreduce_task_id", "mapred_tip_id")
	env.Set(fmt.Sprintf("attempt_%s_%d", taskID, r.Number-1), "mapreduce_task_attempt_id", "mapred_task_id")
	env.Set(r.Plan.Name, "mapreduce_job_name")
	env.Set(r.Maps, "mapreduce_job_maps")
	env.Set(r.Reducers, "mapreduce_job_reduces")
	if r.stage.Sink.TaskOutputDir {
		env.Set(asURI(r.staged.TaskOutputDir()), "mapreduce_task_output_dir", "mapred_work_output_dir")
	}
	if pieces := r.Split().Pieces; len(pieces) == 1 {
		maps.Copy(env, inputFileVariables(pieces[0]))
	}
	return env
}

// shareVariables tell the commands which part of the machine is theirs.
func (r *runningAttempt) shareVariables(grant protocol.Grant) []string {
	needs := r.Needs()
	share := process.Share{Processors: cmp.Or(r.Threads, grant.CPUs), ProcessorsReserved: needs.CPUs > 0, GPUs: r.runner.options.GPUs}
	if needs.GPUs > 0 {
		share.GPUs, share.GPUsReserved = append([]string{}, grant.GPUs...), true
	}
	env := share.Variables(r.Plan.Environment, r.stage.Env)
	if _, isSet := r.stage.Env["SLUICE_SLOT"]; !isSet && r.Plan.Environment.Values["SLUICE_SLOT"] == "" {
		env.Set(grant.Slot, "SLUICE_SLOT")
	}
	return env.List()
}

// inputFileVariables tell a mapper which file it is reading, and which range of it.
func inputFileVariables(piece plan.Piece) process.Env {
	env := process.Env{"SLUICE_INPUT_FILE": piece.File.Path()}
	env.Set(asURI(piece.File.Path()), "mapreduce_map_input_file", "map_input_file")
	env.Set(piece.Start, "mapreduce_map_input_start", "map_input_start")
	env.Set(piece.End-piece.Start, "mapreduce_map_input_length", "map_input_length")
	return env
}

func asURI(location string) string {
	if strings.HasPrefix(location, "/") {
		return "file:" + location
	}
	return location
}

// textKinds holds the widest locale.Kind seen so far in the input of the mapper or reducer, and of the
// combiner.
type textKinds struct{ main, combiner atomic.Int32 }

func (t *textKinds) of(role string) *atomic.Int32 {
	if role == "combiner" {
		return &t.combiner
	}
	return &t.main
}

// chooseLocale sets the locale of a flow's command. It returns a flow that fails with locale.ErrChanged if the
// input turns out not to suit that locale.
func (r *runningAttempt) chooseLocale(f flow, command *pipes.Command) (flow, error) {
	if !locale.IsAutomatic(r.Plan.Environment, r.stage.Env) || f.command.Self || locale.Ignores(*command) {
		return f, nil
	}
	seen := r.inputKinds.of(f.role)
	hasOtherFiles := r.Plan.Setup != nil || r.Plan.Requirements != nil || len(r.stage.Sides) > 0
	if locale.Kind(seen.Load()) == locale.ASCII && (hasOtherFiles || !locale.StaysASCII(*command)) {
		seen.Store(int32(locale.UTF8))
	}
	readsPaths := f.role == "mapper" && r.ReadsPaths()
	// A wrong guess of the locale restarts the command. With attempts = 1 no command may run twice, so the input is
	// scanned first instead.
	readsAhead := readsPaths || r.Plan.Attempts == 1 || r.Inspect != nil
	if readsAhead && !r.isProbe {
		kind, err := locale.Scan(f.feed, locale.Kind(seen.Load()), readsPaths)
		if err != nil {
			return f, err
		}
		seen.Store(int32(kind))
	}
	assumed := locale.Kind(seen.Load())
	if assumed == locale.UTF8 {
		command.Env = append(slices.Clip(command.Env), locale.UTF8Setting())
	}
	if feed := f.feed; assumed != locale.Binary && !readsAhead && !r.isProbe {
		f.feed = func(w io.Writer) error {
			return feed(locale.Verify(w, assumed, func(actual locale.Kind) { seen.Store(int32(actual)) }))
		}
	}
	return f, nil
}
