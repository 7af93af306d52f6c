package hadoop

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/frontend/hadoop/builtin"
	"sluice/internal/plan"
)

// The classes that may be used in place of a command.
const (
	identityMapper    = libPackage + "IdentityMapper"
	identityReducer   = libPackage + "IdentityReducer"
	fieldSelection    = libPackage + "FieldSelectionMapReduce"
	aggregateReducer  = libPackage + "aggregate.ValueAggregatorReducer"
	aggregateCombiner = libPackage + "aggregate.ValueAggregatorCombiner"
)

// mapper returns the mapper, or nil for the identity mapper.
func (c *compiler) mapper(inputFormat string) *plan.Command {
	switch text := c.commandText("mapper"); text {
	case "", identityMapper:
		return nil
	case fieldSelection:
		side := builtin.MapWithKey
		if inputFormat == textInput {
			side = builtin.MapValue
		}
		return c.selection(side, "mapreduce.fieldsel.map.output.key.value.fields.spec")
	default:
		command := c.command("mapper", text, "map")
		if command.Stdin.Kind == plan.KeyValueLines && c.boolean("stream.map.input.ignoreKey", inputFormat == textInput) {
			command.Stdin = plan.Framing{}
		}
		return command
	}
}

// reducing returns the combiner or the reducer, or nil for the identity reducer. Both use the stream.reduce.*
// properties.
func (c *compiler) reducing(role string) *plan.Command {
	text := c.commandText(role)
	if strings.EqualFold(c.args.first("reducer"), "aggregate") {
		text = map[string]string{"combiner": aggregateCombiner, "reducer": aggregateReducer}[role]
	}
	switch text {
	case "", identityReducer:
		return nil
	case aggregateCombiner, aggregateReducer:
		return builtin.Aggregate(text == aggregateCombiner, c.integer("aggregate.max.num.unique.values", 0))
	case fieldSelection:
		return c.selection(builtin.Reduce, "mapreduce.fieldsel.reduce.output.key.value.fields.spec")
	}
	return c.command(role, text, "reduce")
}

// commandText returns the value of -mapper, -combiner or -reducer, or else the class that a property names.
func (c *compiler) commandText(role string) string {
	text := c.args.first(role)
	if c.args.has(role) && len(splitWords(text)) == 0 {
		c.refuse("-%s is empty", role)
	}
	return cmp.Or(text, c.word("mapred."+role+".class"))
}

func (c *compiler) selection(side builtin.Input, property string) *plan.Command {
	command, err := builtin.Select(side, c.Get("mapreduce.fieldsel.data.field.separator", "\t"), c.Get(property, "0-:"))
	if err != nil {
		c.refuse("%s: %w", fieldSelection, err)
	}
	return command
}

// command compiles the text of a command. The side, "map" or "reduce", selects which properties apply.
func (c *compiler) command(role, text, side string) *plan.Command {
	if javaClass.MatchString(text) && !isShippedProgram(text, c.files()) {
		c.refuseClass("-"+role, text, "a command")
	}
	command := &plan.Command{
		Argv:          splitWords(c.withoutShippedFolder(text)),
		SearchWorkDir: true,
		StrictGrep:    true,
		Stdin:         c.framing("stream." + side + ".input"),
		Stdout:        c.framing("stream." + side + ".output"),
	}
	if out := &command.Stdout; out.Kind == plan.KeyValueLines || out.Kind == plan.KeyLines {
		out.CREndsLine = true
	}
	if command.Stdin.Kind == plan.KeyValueLines {
		command.Stdin.Placeholder = "(null)"
	}
	if command.Stdout.Kind == plan.KeyValueLines {
		command.Stdout.KeyFields = int(max(1, c.integer("stream.num."+side+".output.key.fields", 1)))
	}
	return command
}

func (c *compiler) framing(property string) plan.Framing {
	switch kind := c.Get(property, "text"); strings.ToLower(kind) {
	case "keyonlytext":
		return plan.Framing{Kind: plan.KeyLines}
	case "rawbytes":
		return plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.Bytes, ValueType: plan.Bytes}
	case "typedbytes":
		return plan.Framing{Kind: plan.TypedBytes}
	case "text":
	default:
		c.warn("as on Hadoop, the unknown framing %q counts as text", kind)
	}
	return plan.Framing{Kind: plan.KeyValueLines, Separator: c.Get(property+".field.separator", "\t")}
}

// isShippedProgram reports whether a program's name is that of a file that will be in every task's folder.
func isShippedProgram(name string, files []shipped) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir() || slices.ContainsFunc(files, func(file shipped) bool { return file.name() == name })
}

// withoutShippedFolder shortens a command's first word to its base name if -file ships that file.
func (c *compiler) withoutShippedFolder(text string) string {
	program, _, _ := strings.Cut(text, " ")
	named, err := os.Stat(program)
	if err != nil || named.IsDir() {
		return text
	}
	for _, path := range c.args["file"] {
		if file, err := os.Stat(path); err == nil && os.SameFile(named, file) {
			return filepath.Base(path) + text[len(program):]
		}
	}
	return text
}

// splitWords splits a command as Streaming does: only a space separates words, nothing can be escaped, and a quote
// both groups words and ends the word before it.
func splitWords(text string) []string {
	var words []string
	for text != "" {
		ends := ` '"`
		if text[0] == '\'' || text[0] == '"' {
			ends, text = text[:1], text[1:]
		}
		end := strings.IndexAny(text, ends)
		if end < 0 {
			end = len(text)
		}
		if end > 0 {
			words = append(words, text[:end])
		}
		text = text[end:]
		if len(ends) == 1 {
			text = strings.TrimPrefix(text, ends)
		}
		text = strings.TrimLeft(text, " ")
	}
	return words
}
