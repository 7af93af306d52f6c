package hadoop

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"sluice/conf"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/hadoopconf"
)

const jobFileHeading = `# Save this file in the folder where the command line ran: relative paths start beside it.
# A job file differs from Hadoop in these ways, and where a comment below says so:
# - Lines pass byte for byte. Hadoop adds a tab to one that has none, and ends a line at any CR.
# - Sluice chooses the splits, and a key may land in another part file.
# - Commands get a clean environment, without Hadoop's properties or $mapreduce_task_output_dir.
# - Input that ends in .xz is decompressed; input that ends in .deflate, .snappy or .lz4 is not.

`

// A jobFile builds the text of a job.toml.
type jobFile struct {
	strings.Builder
	*Job
}

// JobFile returns the job.toml that is closest to the job, with a comment for each difference.
func (j *Job) JobFile() string {
	f, stage := &jobFile{Job: j}, j.Plan.Stages[0]
	f.WriteString(jobFileHeading)
	f.set("name", j.Plan.Name)
	f.inputs(stage.Sources[0])
	f.templated("output", storage.Shorten(j.Plan.Folder, j.Plan.Output.Location))
	f.shipped("files", j.files)
	f.shipped("archives", j.archives)
	f.format(stage.Sources[0])
	f.mapper(stage.Sources[0])
	f.shuffle(stage)
	f.sink(stage)
	f.limits()
	for _, name := range slices.Sorted(maps.Keys(j.variables)) {
		f.templated(toml.Key{"env", name}.String(), j.variables[name])
	}
	return f.String()
}

func (f *jobFile) set(key string, value any) {
	line, _ := toml.Marshal(map[string]any{"k": value}) // Strings, numbers and lists of them never fail.
	f.WriteString(key + string(line[1:]))
}

// differs writes a comment into the job file about a difference from Hadoop. It does nothing unless when is true.
func (f *jobFile) differs(when bool, format string, args ...any) {
	if when {
		f.WriteString("# " + terminal.Escape(fmt.Sprintf(format, args...)) + "\n")
	}
}

// setIf writes a key only if needed is true.
func (f *jobFile) setIf(needed bool, key string, value any) {
	if needed {
		f.set(key, value)
	}
}

func (f *jobFile) templated(key string, value any) {
	f.differs(strings.Contains(fmt.Sprint(value), "{{"), "In a job file, two opening braces start a template.")
	f.set(key, value)
}

func (f *jobFile) inputs(source plan.Source) {
	var patterns []string
	for _, input := range source.Inputs {
		pattern := input.Pattern
		if input.Base != f.Plan.Folder {
			pattern = hadoopconf.Join(input.Base, pattern)
		}
		for strings.Contains(pattern, "**") {
			pattern = strings.ReplaceAll(pattern, "**", "*")
		}
		patterns = append(patterns, pattern)
	}
	f.differs(source.Listing.Subfolders == plan.IgnoreSubfolders, "Hadoop left subfolders out; a job file reads them.")
	f.differs(len(patterns) > 1, "Hadoop reads a file once for each entry that matches it.")
	f.templated("input", patterns)
}

func (f *jobFile) shipped(key string, all []shipped) {
	var entries []string
	for _, file := range all {
		if file.isRemote() {
			f.differs(true, "A job file ships local files only, so first: sluice fs get %s", file.path)
			file.path = storage.Name(file.path)
		}
		if key == "files" && file.path == file.name() {
			entries = append(entries, file.path)
		} else {
			entries = append(entries, file.path+"#"+file.name())
		}
	}
	f.setIf(len(entries) > 0, key, entries)
}

func (f *jobFile) format(source plan.Source) {
	format, splitting := source.Format, source.Splitting
	f.differs(format.Kind == plan.SpansFormat, "Hadoop sent each span from %q to %q; here the mapper reads lines.", format.SpanBegin, format.SpanEnd)
	f.differs(format.DropFromBytes > 0, "Hadoop dropped lines of %d bytes or more; here the mapper must.", format.DropFromBytes)
	f.setIf(format.Delimiter != "", "record_delimiter", format.Delimiter)
	switch {
	case splitting.Lines > 0:
		f.set("lines_per_task", splitting.Lines)
	case splitting.Size != localBlockSize && splitting.Size != hdfsBlockSize && splitting.Size != math.MaxInt64:
		f.set("split_size", splitting.Size)
	}
	f.setIf(!splitting.Pack && splitting.Lines == 0, "pack", false)
}

func (f *jobFile) mapper(source plan.Source) {
	mapper, format := source.Mapper, source.Format
	if mapper != nil && mapper.Self {
		f.differs(true, "A job file has no FieldSelectionMapReduce; use cut or awk as the mapper.")
		return
	}
	f.differs(format.Pairing == plan.KeyIsOffset, "Hadoop put each line's byte offset before it, as its key; here the line comes alone.")
	if format.Pairing == plan.KeyBeforeSeparator && mapper != nil {
		f.differs(mapper.Stdin.Kind == plan.Lines, "Hadoop sent only what follows the first %q; here the whole line comes.", format.PairSeparator)
		f.noteSeparatorChange(string(format.PairSeparator), mapper.Stdin, "the mapper reads")
	}
	f.command("mapper", mapper)
}

// noteSeparatorChange adds a comment if Hadoop split key from value at one separator and rejoined them with
// another.
func (f *jobFile) noteSeparatorChange(cutAt string, to plan.Framing, where string) {
	f.differs(to.Kind == plan.KeyValueLines && cutAt != "" && cutAt != to.Separator,
		"Hadoop changed the %q after the key to %q in what %s; here it stays.", cutAt, to.Separator, where)
}

func (f *jobFile) command(key string, command *plan.Command) {
	switch {
	case command == nil:
		return
	case command.Self:
		f.differs(true, "A job file has no aggregate or field selection: the %s must be a command, such as awk.", key)
		return
	}
	f.differs(command.Stdin.Kind != plan.Lines && command.Stdin.Kind != plan.KeyValueLines || command.Stdout.Kind != plan.KeyValueLines,
		"Here the %s reads and writes whole lines, not keyonlytext, rawbytes or typedbytes.", key)
	argv := slices.Clone(command.Argv)
	if !strings.Contains(argv[0], "/") && isShippedProgram(argv[0], f.files) {
		argv[0] = "./" + argv[0]
	}
	f.set(key, argv)
}

func (f *jobFile) sink(stage plan.Stage) {
	cutAt := mapKey(stage.Sources[0]).Separator
	if stage.Shuffle != nil && stage.Shuffle.Reducer != nil {
		cutAt = stage.Shuffle.Reducer.Stdout.Separator
	}
	f.noteSeparatorChange(cutAt, stage.Sink.Framing, "the parts hold")
	f.differs(stage.Sink.OmitEmpty, "Hadoop wrote no empty parts; a job file does.")
	switch codec := stage.Sink.Codec; codec {
	case "":
	case plan.Zstd:
		f.set("compress", "zstd")
	default:
		f.differs(codec != plan.Gzip, "Hadoop wrote %s files; a job file writes gzip or zstd.", codec)
		f.set("compress", "gzip")
	}
}

func (f *jobFile) limits() {
	job := f.Plan
	f.setIf(job.Attempts != defaultAttempts, "attempts", job.Attempts)
	f.setIf(!job.Speculate, "speculate", false)
	f.setIf(job.Priority != 0, "priority", job.Priority)
	f.setIf(job.MaxRunning != 0, "max_running", job.MaxRunning)
	f.setIf(job.Pool != "" && conf.CheckLabel(job.Pool) == nil, "pool", job.Pool)
	maps, reduces := job.Stages[0].Resources.Map, job.Stages[0].Resources.Reduce
	f.differs(max(maps.CPUs, reduces.CPUs) > 1, "To reserve Hadoop's vcores, add task_cpus = %d. A machine must then have as many slots.", max(maps.CPUs, reduces.CPUs))
	f.differs(max(maps.Memory, reduces.Memory) > 0, `To reserve Hadoop's memory, add task_memory = "%dMiB". That also limits each command.`, max(maps.Memory, reduces.Memory)>>20)
	f.setIf(job.IdleTimeout != defaultTimeout, "idle_timeout", job.IdleTimeout.String())
	if job.AnyExitOK {
		f.differs(true, "Hadoop accepted any exit status; list those that the commands use.")
		f.set("ok_exit_codes", []int{0, 1})
	}
	f.differs(job.Output.NewFiles != plan.FileSettings{},
		"A job file takes the umask, replication and block size from the site's files alone, and only on HDFS. On S3 the bucket's own encryption applies.")
	f.differs(job.ReporterPrefix != "", "Counters must start with \"reporter:\", not %q.", job.ReporterPrefix)
}
