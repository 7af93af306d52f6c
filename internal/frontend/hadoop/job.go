// Package hadoop compiles Hadoop Streaming's options and properties to a plan. Each Hadoop behaviour, such as its
// hash function, becomes an ordinary value in the plan, so the engine has no Hadoop mode.
// test/conformance/SEMANTICS.md states the rules.
//
// Call ParseArgs, then Compile. Then either call Bundle and run the plan, or print the equivalent JobFile.
package hadoop

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/plan"
	"sluice/internal/storage/hadoopconf"
)

// A Job is a compiled command line.
type Job struct {
	Plan *plan.Job
	// Warnings describe the settings that behave differently than on Hadoop.
	Warnings []string
	// Properties are those of Hadoop's site files, with -conf and -D applied. They say how to reach HDFS.
	Properties *hadoopconf.Config
	// Output is the output folder as the user wrote it.
	Output string

	files, archives []shipped
	// variables are the part of the plan's environment that the command line asked for.
	variables map[string]string
}

// A compiler turns one command line into a Job.
type compiler struct {
	settings
	args Args
}

// Compile compiles a command line. The only files that it reads are Hadoop's configuration files.
func Compile(args Args) (*Job, error) {
	if !args.has("input") || args.first("output") == "" {
		return nil, errors.New("-input and -output are both required")
	}
	properties, err := hadoopconf.Load(args.generic())
	if err != nil {
		return nil, err
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	c := &compiler{settings: settings{Config: properties}, args: args}
	c.applyOptions()
	c.checkProperties()
	job := &Job{Plan: c.plan(folder), files: c.files(), archives: c.archives(), variables: c.requestedVariables()}
	c.checkS3Properties(job)
	if job.Plan.Output.NewFiles, err = properties.FileSettings(); err != nil {
		return nil, err
	}
	job.Properties = properties
	job.Output, job.Warnings = c.Expand(args.first("output")), c.warnings
	return job, c.err
}

func (a Args) generic() hadoopconf.Generic {
	var definitions []string
	for _, option := range []string{"fs", "dfs"} {
		if a.has(option) {
			definitions = append(definitions, "fs.defaultFS="+a.first(option))
		}
	}
	return hadoopconf.Generic{
		Files:       slices.Concat(a["conf"], a["additionalconfspec"]),
		Definitions: slices.Concat(definitions, a["D"], a["jobconf"]),
	}
}

// applyOptions sets the properties that Streaming's options are shorthand for.
func (c *compiler) applyOptions() {
	for option, properties := range map[string][]string{
		"numReduceTasks": {reducesProperty},
		"partitioner":    {partitionerProperty},
		"mapdebug":       {"mapreduce.map.debug.script"},
		"reducedebug":    {"mapreduce.reduce.debug.script"},
		"io":             {"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"},
	} {
		for _, property := range properties {
			if c.args.has(option) {
				c.Set(property, c.args.first(option))
			}
		}
	}
	if c.args.first("reducer") == "NONE" {
		c.Set(reducesProperty, "0")
	}
	c.applyReaderOption()
}

func (c *compiler) plan(folder string) *plan.Job {
	stage := plan.Stage{Name: "streaming", Sources: []plan.Source{c.source()}, Shuffle: c.shuffle(), Sink: c.sink(), Resources: c.resources()}
	job := &plan.Job{
		Version:        plan.Version,
		Name:           c.Get("mapreduce.job.name", "streamjob"),
		Folder:         folder,
		Unobserved:     true,
		Stages:         []plan.Stage{stage},
		Output:         plan.Output{Location: c.location(c.Expand(c.args.first("output")))},
		Attempts:       c.attempts(),
		Speculate:      c.boolean("mapreduce.map.speculative", true) && c.boolean("mapreduce.reduce.speculative", true),
		Priority:       c.priority(),
		Owner:          os.Getenv("HADOOP_USER_NAME"),
		Pool:           c.pool(),
		MaxRunning:     c.maxRunning(),
		IdleTimeout:    c.timeout(),
		AnyExitOK:      !c.boolean("stream.non.zero.exit.is.failure", true),
		ReporterPrefix: c.Get("stream.stderr.reporter.prefix", ""),
	}
	job.Environment = c.environment(job)
	return job
}

const (
	defaultAttempts = 4
	defaultTimeout  = 10 * time.Minute
	// A timeout above longestTimeout means none, since people write huge values for "never".
	longestTimeout = 365 * 24 * time.Hour
)

// attempts returns the larger of Hadoop's map and reduce attempt limits, since a plan has a single limit.
func (c *compiler) attempts() int {
	asked := max(c.integer("mapreduce.map.maxattempts", 0), c.integer("mapreduce.reduce.maxattempts", 0))
	return int(cmp.Or(max(0, asked), defaultAttempts))
}

func (c *compiler) timeout() time.Duration {
	milliseconds := c.integer("mapreduce.task.timeout", defaultTimeout.Milliseconds())
	if milliseconds < 0 || milliseconds > longestTimeout.Milliseconds() {
		return 0
	}
	return time.Duration(milliseconds) * time.Millisecond
}

// priority maps NORMAL to 0, the priority of a job that sets none.
func (c *compiler) priority() int {
	const property = "mapreduce.job.priority"
	levels := []string{"VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}
	text := strings.ToUpper(c.word(property))
	if text == "" || text == "DEFAULT" {
		return 0
	}
	if level := slices.Index(levels, text); level >= 0 {
		return level - slices.Index(levels, "NORMAL")
	}
	priority, err := strconv.Atoi(text)
	if err != nil {
		c.refuse("%s must be a whole number or one of %s, not %q", property, strings.Join(levels, ", "), c.word(property))
	}
	return priority
}

// maxRunning returns the smaller of Hadoop's limits on running map and reduce tasks. A plan has a single limit, and
// exceeding either could overload whatever it protects, such as a database.
func (c *compiler) maxRunning() int {
	maps, reduces := max(0, c.integer("mapreduce.job.running.map.limit", 0)), max(0, c.integer("mapreduce.job.running.reduce.limit", 0))
	return int(min(cmp.Or(maps, reduces), cmp.Or(reduces, maps)))
}
