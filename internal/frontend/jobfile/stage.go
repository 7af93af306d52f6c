package jobfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

func (c *compiler) stage(step *conf.Step) (plan.Stage, error) {
	stage := plan.Stage{Name: step.Name, Env: step.Env, Sink: c.sink(step), Repeat: repeat(step.Repeat), StopEarly: step.StopEarly, Bisect: true, Publish: step.Publish}
	stage.Resources = c.resources(step)
	for i := range step.Sources {
		source, err := c.source(&step.Sources[i])
		if err != nil {
			return stage, err
		}
		if err := c.configureTables(step, &step.Sources[i], &source); err != nil {
			return stage, err
		}
		stage.Sources = append(stage.Sources, source)
	}
	for _, side := range step.Sides {
		inputs, err := c.sideInputs(side)
		if err != nil {
			return stage, err
		}
		stage.Sides = append(stage.Sides, plan.Side{Name: side.Name, Inputs: inputs, Feedback: side.Fed, Raw: side.Raw, AllowMissing: side.AllowMissing})
	}
	var err error
	if !step.MapOnly() {
		stage.Shuffle, err = c.shuffle(step)
	}
	return stage, err
}

func keyOf(step *conf.Step) plan.Key {
	return plan.Key{Separator: step.Separator, Fields: step.KeyFields}
}

func (c *compiler) shuffle(step *conf.Step) (*plan.Shuffle, error) {
	sorting, err := order(step)
	shuffle := &plan.Shuffle{
		Reducers: step.Reducers, Key: keyOf(step), Order: sorting,
		Combiner: command(step.Combiner), Reducer: command(step.Reducer),
		SortBuffer: c.job.SortBuffer, SpillAt: c.job.SpillAt,
	}
	if builtin := builtinOf(step.Reducer); builtin != "" && builtin == builtinOf(step.Combiner) {
		shuffle.Combiner = nil // A built-in reducer already combines on the map side, so the same combiner is redundant.
	}
	if step.TotalOrder && step.Reducers != 1 {
		shuffle.Total = &plan.TotalOrder{Sample: step.Name + sampleSuffix, Keys: partitionKeyCount(sorting.Keys, step.KeyFields)}
	}
	return shuffle, err
}

func builtinOf(c *conf.Command) plan.Builtin {
	if c == nil {
		return ""
	}
	return plan.Builtin(c.Builtin)
}

func (c *compiler) source(source *conf.Source) (plan.Source, error) {
	if source.Encoding != "" {
		if err := charset.CheckName(source.Encoding); err != nil {
			return plan.Source{}, source.Errorf("encoding", "%w", err)
		}
	}
	if len(source.Input) == 0 && source.InputList == nil && len(c.overrides.Input) == 0 {
		return plan.Source{}, source.Errorf("input", `input is missing; add input = "PATH", or pass --input`)
	}
	exclude, err := c.excludes(source)
	if err != nil {
		return plan.Source{}, err
	}
	external := format(source)
	external.Exclude = exclude
	inputs, err := c.sourceInputs(source)
	return plan.Source{
		StageFormat: stageFormat(source), Feedback: source.Fed, SkipBadLines: source.SkipBadLines,
		Inputs:    inputs,
		Listing:   plan.Listing{AllowMissing: source.AllowMissing, Exclude: exclude},
		Format:    external,
		Splitting: plan.Splitting{Size: source.SplitSize, Lines: source.LinesPerTask, Pack: source.Pack},
		Mapper:    command(source.Mapper),
	}, err
}

// passesLines matches a mapper that is just cat or cut, and so prints one line for each input line.
var passesLines = regexp.MustCompile(`^\s*(cat|cut [^|\n]*)\s*$`)

// configureTables sets how a source's CSV rows and headers are checked, which depends on the command that reads them.
func (c *compiler) configureTables(step *conf.Step, written *conf.Source, source *plan.Source) error {
	format, repeats := &source.Format, source.Format.Header == plan.RepeatHeader
	format.CheckTables = format.ByContent() && format.Columns == nil && format.LinesPerRecord <= 1 && (format.Kind == plan.TextFormat || format.Kind == plan.CSVFormat)
	source.HeaderOnce = repeats && (!step.MapOnly() || !c.readsHeadersOf(step))
	switch {
	case written.Mapper != nil:
		mapper := written.Mapper.Script + strings.Join(written.Mapper.Argv, " ")
		format.OneLineRows = format.CheckTables && format.Kind == plan.CSVFormat && !step.MapOnly() && passesLines.MatchString(mapper)
	case step.MapOnly():
	case repeats && builtinOf(cmp.Or(step.Combiner, step.Reducer)) == "":
		return written.Errorf("header", `with no mapper, a repeated header would be sorted among the data; set header = "skip"`)
	case format.CheckTables:
		format.Unmapped = &plan.Unmapped{Key: keyOf(step), Builtin: builtinOf(cmp.Or(step.Combiner, step.Reducer))}
	}
	return nil
}

// readsHeadersOf reports whether any step expects a header in each of a step's parts.
func (c *compiler) readsHeadersOf(step *conf.Step) bool {
	readsStep := func(input string) bool {
		name, isStep := conf.StepOf(input)
		return isStep && name == step.Name
	}
	return slices.ContainsFunc(c.job.Steps, func(reader conf.Step) bool {
		return slices.ContainsFunc(reader.Sources, func(source conf.Source) bool {
			return source.Header != "" && source.ReadsOnlySteps() && slices.ContainsFunc(source.Input, readsStep)
		})
	})
}

// stageFormat returns the format of earlier steps' parts, which are read byte for byte. Settings such as header
// apply to them only if the source has no external input.
func stageFormat(source *conf.Source) plan.Format {
	readsStep := func(input string) bool {
		_, isStep := conf.StepOf(input)
		return isStep
	}
	if !source.Fed && !slices.ContainsFunc(source.Input, readsStep) {
		return plan.Format{}
	}
	parts := format(source)
	if parts.Kind != plan.PathsFormat {
		parts.Encoding, parts.Delimiter, parts.Verbatim, parts.Live = "", "\n", true, false
	}
	if !source.ReadsOnlySteps() {
		parts.TitleLines, parts.Header = 0, plan.NoHeader
		if parts.Columns != nil || parts.Kind == plan.ParquetFormat || parts.Kind == plan.WARCFormat {
			parts.Kind, parts.Columns, parts.CSVDelimiter = plan.TextFormat, nil, "" // The parts already hold lines.
		}
	}
	return parts
}

var inputCodecs = []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ}

func format(source *conf.Source) plan.Format {
	if source.Format == "paths" {
		return plan.Format{Kind: plan.PathsFormat}
	}
	format := plan.Format{
		Codecs: inputCodecs, Columns: source.Columns, LinesPerRecord: source.LinesPerRecord,
		Raw: source.Raw, Live: source.Live, Encoding: source.Encoding, Delimiter: source.RecordDelimiter,
		TitleLines: source.TitleLines, Header: plan.Header(source.Header),
	}
	if source.Format != "lines" {
		format.Kind = plan.FormatKind(source.Format)
	}
	if source.Has("csv_delimiter") || format.Kind == plan.CSVFormat && format.Columns == nil {
		format.CSVDelimiter = source.CSVDelimiter
	}
	if format.Columns != nil {
		format.Header = plan.NoHeader // Selecting columns consumes the header, so the mapper never sees it.
	}
	return format
}
