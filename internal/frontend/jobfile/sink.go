package jobfile

import (
	"path"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
)

var outputCodecs = map[string]plan.Codec{"gzip": plan.Gzip, "zstd": plan.Zstd}

// sink returns how a step's result is written. Output that is to be printed is neither compressed nor divided into
// folders, and Parquet is printed as the JSON lines that reading it would give.
func (c *compiler) sink(step *conf.Step) (sink plan.Sink) {
	if step.DropKey {
		sink.DropKey = new(keyOf(step))
	}
	sink.Table = c.table(step)
	if c.overrides.Output != Stdout {
		sink.Codec = outputCodecs[step.Compress]
		if step.OutputByFirstField {
			sink.FolderSeparator = step.Separator
		}
		return sink
	}
	switch isLast := step == &c.job.Steps[len(c.job.Steps)-1]; {
	case sink.Table == nil:
	case step.OutputByFirstField: // Printed lines keep their first field, so they would not match output_columns.
		sink.Table = nil
	case c.overrides.KeepLines || !isLast:
		sink.Table.Format = ""
	case sink.Table.Format == plan.ParquetTable:
		sink.Table.Format = plan.JSONLTable
	}
	return sink
}

func (c *compiler) table(step *conf.Step) *plan.Table {
	if step.OutputFormat == "" {
		return nil
	}
	table := &plan.Table{
		Format: plan.TableFormat(step.OutputFormat), FromJSON: step.OutputLines == "jsonl" || step.OutputColumns == nil,
		CSVExact: step.CSVExact, Timezone: c.job.Timezone,
	}
	for _, column := range step.OutputColumns {
		table.Columns = append(table.Columns, plan.Column{Name: column.Name, Type: plan.ColumnType(column.Type)})
	}
	return table
}

// addExports inserts export stages. A stage has one sink, but its result may be needed twice: as lines for a later
// step or round, and as a table or single file to publish. In that case the stage writes plain lines, and an export
// stage, which has no commands, copies them into the published form.
func addExports(job *plan.Job) {
	last := len(job.Stages) - 1
	var stages, pending []plan.Stage
	for i, stage := range job.Stages {
		loop := job.LoopOf(i)
		isRead := loop != nil || slices.ContainsFunc(job.Stages, func(other plan.Stage) bool { return slices.Contains(other.Reads(), stage.Name) })
		converts := stage.Sink.Table != nil && stage.Sink.Table.Format != "" || stage.Sink.FolderSeparator != ""
		exported := len(pending)
		if stage.Publish != "" && (i == last || loop != nil || isRead && converts) {
			pending = append(pending, exportOf(&stage, ":publish", false))
			pending[exported].Publish, stage.Publish = stage.Publish, ""
		}
		if i == last {
			// Printed CSV needs a single part, or the header would be repeated.
			oneFile := job.Output.SingleFile || job.ToStdout && converts && stage.Sink.Table.Format == plan.CSVTable
			hasOnePart := stage.Shuffle != nil && stage.Shuffle.Reducers == 1
			if pending != nil || isRead && converts || oneFile && !hasOnePart {
				pending = append(pending, exportOf(&stage, ":output", oneFile))
			}
		}
		if len(pending) > exported {
			stage.Sink.Table, stage.Sink.Codec, stage.Sink.FolderSeparator = nil, "", ""
		}
		stages = append(stages, stage)
		if loop == nil || stage.Repeat != nil { // An export of a stage in a loop runs once, after the loop.
			stages, pending = append(stages, pending...), nil
		}
	}
	job.Stages = stages
}

// exportOf returns a stage that copies the parts of stage into its sink. With onePart it merges them into a single
// part.
func exportOf(stage *plan.Stage, suffix string, onePart bool) plan.Stage {
	return plan.Stage{
		Name: stage.Name + suffix, Exports: stage.Name,
		Sources: []plan.Source{{
			Inputs:      []plan.Input{{Stage: stage.Name}},
			StageFormat: plan.Format{Delimiter: "\n", Verbatim: true},
			Splitting:   plan.Splitting{Pack: onePart},
		}},
		Sink: plan.Sink{Table: stage.Sink.Table, Codec: stage.Sink.Codec, FolderSeparator: stage.Sink.FolderSeparator},
	}
}

// checkFileName rejects a single output file whose name promises another format or compression than it would have.
func (c *compiler) checkFileName(job *plan.Job) error {
	if !job.Output.SingleFile {
		return nil
	}
	sink, name := job.Stages[len(job.Stages)-1].Sink, path.Base(template.Show(job.Output.Location))
	bare := strings.ToLower(name)
	for setting, codec := range outputCodecs {
		var named bool
		if bare, named = strings.CutSuffix(bare, string(codec)); named && codec != sink.FileCodec() {
			return c.job.Errorf("single_file", "the output %s is named as a compressed file, but would not be one; set compress = %q, or rename it", name, setting)
		}
	}
	named := plan.TableFormat(strings.TrimPrefix(path.Ext(bare), "."))
	if sink.Table == nil && named == plan.ParquetTable { // Only a .parquet name requires output_format. Commands often print CSV or JSON themselves, but hardly ever Parquet.
		return c.job.Errorf("single_file", `the output %s is named as Parquet, but would hold the lines as they are printed; `+
			`set output_format = "parquet" and output_columns, or rename it`, name)
	}
	if sink.Table != nil && named != sink.Table.Format && slices.Contains([]plan.TableFormat{plan.CSVTable, plan.JSONLTable, plan.ParquetTable}, named) {
		return c.job.Errorf("single_file", "the output %s is named as %s, but output_format is %q; change one of them", name, named, sink.Table.Format)
	}
	return nil
}
