package conf

import (
	"errors"
	"fmt"
	"strings"
)

// A Command is a Script for bash, an Argv to run as it is, or the name of a Builtin, such as "sum".
type Command struct {
	Script  string
	Argv    []string
	Builtin string
}

const builtinPrefix = "builtin:"

// process reads a command that may not be a built-in.
func process(value any) (*Command, error) {
	c, err := command(value)
	if err == nil && c.namesBuiltin() {
		return nil, errors.New("must be a command; a builtin: can only be the reducer or the combiner")
	}
	return c, err
}

// reduction reads a reducer or a combiner, which may be a built-in.
func reduction(value any) (*Command, error) {
	c, err := command(value)
	if err != nil || !c.namesBuiltin() {
		return c, err
	}
	name := strings.TrimSpace(c.written()[len(builtinPrefix):])
	name, err = oneOf("sum", "min", "max", "count", "first", "distinct")(name)
	if err != nil {
		return nil, fmt.Errorf("names no built-in: what follows builtin: %w", err)
	}
	return &Command{Builtin: name}, nil
}

func (c *Command) written() string { return strings.TrimSpace(c.Script + strings.Join(c.Argv, " ")) }

func (c *Command) namesBuiltin() bool {
	return strings.HasPrefix(strings.ToLower(c.written()), builtinPrefix)
}

// checkBuiltins rejects builtin:count after a combiner command, since the count would depend on how often the
// combiner ran.
func (s *Step) checkBuiltins() error {
	if s.Reducer != nil && s.Reducer.Builtin == "count" && s.Combiner != nil && s.Combiner.Builtin == "" {
		return s.Errorf("combiner", "builtin:count would count this combiner's lines, not the mapper's; remove the combiner, for a built-in combines by itself")
	}
	return nil
}
