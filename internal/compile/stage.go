package compile

import (
	"sluice/conf"
	"sluice/internal/input"
	"sluice/internal/plan"
)

func (c *compiler) stage(step *conf.Step) (plan.Stage, error) {
	stage := plan.Stage{Name: c.job.Name}
	for i := range step.Sources {
		source, err := c.source(&step.Sources[i])
		if err != nil {
			return stage, err
		}
		stage.Sources = append(stage.Sources, source)
	}
	key := plan.Key{Separator: step.Separator, Fields: step.KeyFields}
	if step.DropKey {
		stage.Sink.DropKey = &key
	}
	if c.overrides.Output != Stdout {
		stage.Sink.Codec = map[string]plan.Codec{"gzip": plan.Gzip, "zstd": plan.Zstd}[step.Compress]
	}
	if step.MapOnly() {
		return stage, nil
	}
	sorting, err := order(step)
	stage.Shuffle = &plan.Shuffle{
		Reducers: step.Reducers, Key: key, Order: sorting,
		Combiner: command(step.Combiner), Reducer: command(step.Reducer),
		SortBuffer: c.job.SortBuffer, SpillAt: c.job.SpillAt,
	}
	if isBuiltin(step.Reducer) && isBuiltin(step.Combiner) {
		stage.Shuffle.Combiner = nil // The reducer combines by itself.
	}
	return stage, err
}

func isBuiltin(c *conf.Command) bool { return c != nil && c.Builtin != "" }

func (c *compiler) source(source *conf.Source) (plan.Source, error) {
	if source.Encoding != "" {
		if err := input.CheckEncoding(source.Encoding); err != nil {
			return plan.Source{}, source.Errorf("encoding", "%w", err)
		}
	}
	inputs, err := c.inputs(source)
	return plan.Source{
		Inputs:    inputs,
		Listing:   plan.Listing{AllowMissing: source.AllowMissing},
		Format:    format(source),
		Splitting: plan.Splitting{Size: source.SplitSize, Lines: source.LinesPerTask, Pack: source.Pack},
		Mapper:    command(source.Mapper),
	}, err
}

func format(source *conf.Source) plan.Format {
	if source.Format == "paths" {
		return plan.Format{Kind: plan.PathsFormat}
	}
	format := plan.Format{
		Codecs:   []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ},
		Encoding: source.Encoding, Delimiter: source.RecordDelimiter,
		TitleLines: source.TitleLines, Header: plan.Header(source.Header),
	}
	if source.Format == "csv" {
		format.Kind, format.CSVDelimiter = plan.CSVFormat, source.CSVDelimiter
	}
	return format
}
