package task

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// tokenVariable holds the cluster's secret, which no command may see.
const tokenVariable = "SLUICE_TOKEN"

// defaultPath is for an executor that has none.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

type variables map[string]string

// set gives several names one value.
func (v variables) set(value any, names ...string) {
	for _, name := range names {
		v[name] = fmt.Sprint(value)
	}
}

// prependPath puts a folder first on PATH, unless it is empty.
func (v variables) prependPath(dir string) {
	if dir != "" {
		v["PATH"] = dir + string(os.PathListSeparator) + cmp.Or(v["PATH"], defaultPath)
	}
}

func (v variables) list() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// environment is that of the attempt's commands. The job's own values win over the engine's.
// Each of the folders in programs that is not empty goes before the rest of PATH, so the last leads.
func (r *runningAttempt) environment(temp string, programs ...string) ([]string, error) {
	engine := r.taskVariables()
	engine["TMPDIR"] = temp
	if err := r.addTimezone(engine, string(r.dir)); err != nil {
		return nil, err
	}
	env, err := jobEnvironment(r.Plan.Environment, engine)
	if err != nil {
		return nil, err
	}
	maps.Copy(env, r.stage.Env)
	installed, err := r.runner.shims()
	if err != nil {
		return nil, err
	}
	env.prependPath(installed.dir)
	for _, dir := range programs {
		env.prependPath(dir)
	}
	return env.list(), nil
}

func (r *runningAttempt) addTimezone(env variables, dir string) (err error) {
	if r.Plan.Timezone != "" {
		env["TZ"], err = timezoneVariable(r.Plan.Timezone, hostZones, dir)
	}
	return err
}

func jobEnvironment(wanted plan.Environment, engine variables) (variables, error) {
	env := baseEnvironment(wanted.Inherit)
	maps.Copy(env, engine)
	for _, name := range wanted.Pass {
		value, isSet := os.LookupEnv(name)
		switch {
		case name == tokenVariable:
			return nil, fault.New(fault.Final, "pass_env names %s, but the cluster's token is never given to a command", name)
		case !isSet:
			return nil, fault.New(fault.Final, "pass_env names %s, which is not set in the executor's environment", name)
		}
		env[name] = value
	}
	maps.Copy(env, wanted.Values)
	return env, nil
}

func baseEnvironment(inherit bool) variables {
	env := variables{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "HOME" || inherit && name != tokenVariable {
			env[name] = value
		}
	}
	if !inherit {
		// chooseLocale may yet change LANG. With a random hash seed, Python would order a set
		// differently in each attempt.
		env["LANG"], env["PYTHONHASHSEED"] = "C", "0"
		if name := userName(); name != "" {
			env.set(name, "USER", "LOGNAME")
		}
	}
	return env
}

// userName is that of the executor's user, or "" if it has none, as in some containers.
var userName = sync.OnceValue(func() string {
	current, err := user.Current()
	if err != nil {
		return ""
	}
	return current.Username
})

func (r *runningAttempt) taskVariables() variables {
	env := variables{
		"SLUICE_JOB":      r.Job,
		"SLUICE_STEP":     cmp.Or(r.stage.Samples, r.stage.Name),
		"SLUICE_TASK":     r.TaskName(),
		"SLUICE_ATTEMPT":  strconv.Itoa(r.Number),
		"SLUICE_ROUND":    strconv.Itoa(r.Round),
		"SLUICE_COUNTERS": r.dir.counters(),
	}
	jobID := protocol.HadoopJobID(r.Job)
	taskID := fmt.Sprintf("%s_%c_%06d", strings.TrimPrefix(jobID, "job_"), r.Kind[0], r.Index)
	env.set(r.Index, "SLUICE_PARTITION", "mapreduce_task_partition", "mapred_task_partition")
	env.set(r.Kind == protocol.Map, "mapreduce_task_ismap", "mapred_task_is_map")
	env.set(jobID, "mapreduce_job_id", "mapred_job_id")
	env.set("task_"+taskID, "mapreduce_task_id", "mapred_tip_id")
	env.set(fmt.Sprintf("attempt_%s_%d", taskID, r.Number-1), "mapreduce_task_attempt_id", "mapred_task_id")
	env.set(r.Plan.Name, "mapreduce_job_name")
	env.set(r.Maps, "mapreduce_job_maps")
	env.set(r.Reducers, "mapreduce_job_reduces")
	if r.stage.Sink.TaskOutputDir {
		env.set(asURI(r.staged.SideFolder()), "mapreduce_task_output_dir", "mapred_work_output_dir")
	}
	if pieces := r.Split().Pieces; len(pieces) == 1 {
		maps.Copy(env, inputFileVariables(pieces[0]))
	}
	return env
}

// inputFileVariables tell a mapper which file it is reading, and which range of it.
func inputFileVariables(piece plan.Piece) variables {
	env := variables{"SLUICE_INPUT_FILE": piece.File.Path()}
	env.set(asURI(piece.File.Path()), "mapreduce_map_input_file", "map_input_file")
	env.set(piece.Start, "mapreduce_map_input_start", "map_input_start")
	env.set(piece.End-piece.Start, "mapreduce_map_input_length", "map_input_length")
	return env
}

func asURI(location string) string {
	if strings.HasPrefix(location, "/") {
		return "file:" + location
	}
	return location
}
