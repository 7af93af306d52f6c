package jobfile

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/pipes"
)

// refuseUnpassedVariables catches a shell script that reads one of the user's environment variables. It would work
// in the user's terminal, but silently get an empty value in a task. Commands themselves are checked as they run;
// the scripts that they start are not, so they are checked here.
func (c *compiler) refuseUnpassedVariables(job *plan.Job, files *ship.Bundle) error {
	var words []string
	inline := map[string]string{}
	for _, command := range commands(job) {
		words = append(words, command.Words()...)
		for _, call := range command.Calls() {
			for i := 2; i < len(call); i++ {
				if shell := path.Base(call[i-2]); call[i-1] == "-c" && (shell == "sh" || shell == "bash") {
					inline[shell+" -c"] += call[i] + "\n"
				}
			}
		}
	}
	scripts, err := files.Named(words)
	if err != nil {
		return err
	}
	maps.DeleteFunc(scripts, func(name, text string) bool {
		return !shellInterpreter().MatchString(text) && (strings.HasPrefix(text, "#!") || path.Ext(name) != ".sh" && path.Ext(name) != ".bash")
	})
	maps.Copy(scripts, inline)
	for _, script := range slices.Sorted(maps.Keys(scripts)) {
		for _, name := range (pipes.Command{Script: scripts[script]}).Variables() {
			if os.Getenv(name) != "" && !isGiven(job, name) && !mentions(job, files, name+"=") {
				return c.job.Errorf("", `%s uses $%s, which is set here, but commands do not inherit variables; add pass_env = %[2]q, or env = { %[2]s = "…" }`, script, name)
			}
		}
	}
	return nil
}

var shellInterpreter = lazyRegexp(`^#![^\n]*[/ ](ba|da)?sh\b`)

var wholeExpansion = regexp.MustCompile(`^\$([A-Z_][A-Z0-9_]*|\{[A-Z_][A-Z0-9_]*\}|\([^()]*\))$`)

// expectsShellExpansion reports whether a variable's value is written as if a shell would expand it: it is only
// $OTHER or $(…), or it refers to the variable itself, as in "bin:$PATH".
func expectsShellExpansion(name, value string) bool {
	return wholeExpansion.MatchString(value) || slices.ContainsFunc(strings.Split(value, ":"), func(part string) bool { return part == "$"+name || part == "${"+name+"}" })
}

// isGiven reports whether Sluice or the job file gives commands a variable.
func isGiven(job *plan.Job, name string) bool {
	return slices.Contains([]string{"HOME", "LANG", "LOGNAME", "PYTHONHASHSEED", "TMPDIR", "USER"}, name) || strings.HasPrefix(name, "SLUICE_") ||
		name == "CUDA_VISIBLE_DEVICES" || slices.Contains(plan.ThreadVariables, name) ||
		name == "TZ" && job.Timezone != "" || slices.Contains(job.Environment.Pass, name) ||
		slices.ContainsFunc(environment(job), func(setting string) bool { return strings.HasPrefix(setting, name+"=") })
}
