package process

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sluice/executor/secret"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// DefaultPath is the PATH of commands if the executor has none.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// An Env is a command's environment variables.
type Env map[string]string

// Set gives several names one value.
func (v Env) Set(value any, names ...string) {
	for _, name := range names {
		v[name] = fmt.Sprint(value)
	}
}

// PrependPath puts a folder first on PATH, unless it is empty.
func (v Env) PrependPath(dir string) {
	if dir != "" {
		v["PATH"] = dir + string(os.PathListSeparator) + cmp.Or(v["PATH"], DefaultPath)
	}
}

// UseVirtualenv puts a virtualenv's bin folder first on PATH, unless that is empty. Its Python and its packages also go
// before those of the job's environment modules: PYTHONPATH is searched before a virtualenv, and would otherwise hide the
// versions that the job asked for.
func (v Env) UseVirtualenv(bin string, modules map[string]string) {
	if bin == "" {
		return
	}
	v.PrependPath(bin)
	isFromModules := func(name string) bool { return modules[name] != "" && strings.HasSuffix(v[name], modules[name]) }
	for _, name := range []string{"PYTHONHOME", "VIRTUAL_ENV"} {
		if isFromModules(name) {
			delete(v, name)
		}
	}
	if root := filepath.Dir(bin); isFromModules("PYTHONPATH") {
		folders, _ := fs.Glob(os.DirFS(root), "lib/*/site-packages") // The pattern is well formed.
		for _, folder := range folders {
			v["PYTHONPATH"] = filepath.Join(root, folder) + string(os.PathListSeparator) + v["PYTHONPATH"]
		}
	}
}

// List returns the sorted NAME=value entries.
func (v Env) List() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// JobEnv builds the environment of a job's commands. Later layers win: a few of the executor's
// variables, the modules', the engine's, pass_env, and env. It may write a ZoneFile in dir.
func JobEnv(job *plan.Job, engine Env, dir string) (_ Env, err error) {
	wanted := job.Environment
	env := baseEnvironment(wanted.Inherit)
	maps.Copy(env, wanted.Modules)
	maps.Copy(env, engine)
	if job.Timezone != "" {
		if env["TZ"], err = timezoneVariable(job.Timezone, hostZones, dir); err != nil {
			return nil, err
		}
	}
	for _, name := range wanted.Pass {
		value, isSet := os.LookupEnv(name)
		switch {
		case name == secret.TokenVariable:
			return nil, fault.New(fault.Final, "pass_env names %s, but the cluster's token is never given to a command", name)
		case isSet:
			env[name] = value
		case !slices.Contains(wanted.Optional, name):
			return nil, fault.New(fault.Final, "pass_env names %s, which is not set in the executor's environment", name).
				WithNext(fmt.Sprintf("set it or, if the commands can do without it, write %q", name+"?"))
		}
	}
	maps.Copy(env, wanted.Values)
	return env, nil
}

func baseEnvironment(inherit bool) Env {
	env := Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "HOME" || inherit && name != secret.TokenVariable {
			env[name] = value
		}
	}
	if !inherit {
		// LANG is a default, which the caller may change to suit the input. PYTHONHASHSEED is fixed because Python
		// would otherwise iterate over a set in a different order in each attempt.
		env["LANG"], env["PYTHONHASHSEED"] = "C", "0"
		if name := userName(); name != "" {
			env.Set(name, "USER", "LOGNAME")
		}
	}
	return env
}

// userName returns the name of the executor's user, or "" if it has none, as in some containers.
var userName = sync.OnceValue(func() string {
	current, err := user.Current()
	if err != nil {
		return ""
	}
	return current.Username
})
