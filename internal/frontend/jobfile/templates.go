package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/conf"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
)

// errDated is returned by fill for a path that contains a date, under CompileUnbound.
var errDated = errors.New("holds a date")

// prepareTemplates determines the run's time and the parameters, and expands the parameters in environment
// variables.
func (c *compiler) prepareTemplates(bind bool) (err error) {
	if c.zone, err = time.LoadLocation(c.job.Timezone); err == nil && bind {
		c.at, err = c.runTime()
	}
	err = cmp.Or(err, c.readParams(c.job.Params), c.expandVariables(c.job.Table, c.job.Env))
	for _, step := range c.job.Steps {
		err = cmp.Or(err, c.expandVariables(step.Table, step.Env))
	}
	return cmp.Or(err, c.checkCommands())
}

// checkCommands rejects a command that contains a template. Templates are not expanded in commands, because awk
// and Python use braces themselves, so the command would see the template's text instead of its value.
func (c *compiler) checkCommands() error {
	err := c.checkCommand(c.job.Table, "setup", c.job.Setup)
	for _, step := range c.job.Steps {
		for _, source := range step.Sources {
			err = cmp.Or(err, c.checkCommand(source.Table, "mapper", source.Mapper))
		}
		err = cmp.Or(err, c.checkCommand(step.Table, "combiner", step.Combiner), c.checkCommand(step.Table, "reducer", step.Reducer))
	}
	return err
}

func (c *compiler) checkCommand(table conf.Table, key string, command *conf.Command) error {
	if command == nil {
		return nil
	}
	written := c.params.Find(command.Script + strings.Join(command.Argv, " "))
	if written == "" {
		return nil
	}
	return table.Errorf(key, `%s holds %s, but templates are not filled in in commands; set env = { NAME = %[2]q } and use "$NAME". `+
		"If the braces are the command's own, move it into a script file", key, written)
}

func (c *compiler) expandVariables(table conf.Table, values map[string]string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if expectsShellExpansion(name, values[name]) {
			return table.Inner("env").Errorf(name, `env.%s is not expanded by a shell; use pass_env or a template such as {{date}}, set it in the command, or write {{"$"}} for a plain $`, name)
		}
		if values[name], err = c.params.Expand(values[name], template.Variable); err != nil {
			return table.Inner("env").Errorf(name, "env.%s %w", name, err)
		}
	}
	return nil
}

// runTime returns the time given by --at, or the current time.
func (c *compiler) runTime() (time.Time, error) {
	if c.overrides.At == "" {
		return time.Now().In(c.zone), nil
	}
	at, err := calendar.Parse(c.overrides.At, c.zone)
	if err != nil {
		return at, fmt.Errorf("--at %q: %w", c.overrides.At, err)
	}
	return at, nil
}

// fill expands both the parameters and the dates of a path that is needed during compilation.
func (c *compiler) fill(path string, kind template.Kind) (string, error) {
	expanded, err := c.params.Expand(path, kind)
	if err != nil {
		return "", err
	}
	if template.HasDates(expanded) && c.at.IsZero() {
		return "", errDated
	}
	return template.BindText(expanded, kind, c.at)[0], nil
}
