package hadoop

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/internal/plan"
	"sluice/internal/storage/hadoopconf"
)

var (
	notInVariable = regexp.MustCompile(`[^A-Za-z0-9]`)
	secretName    = regexp.MustCompile(`(?i)secret|password|token|credential|\.key$|account\.key`)
)

// environment returns every property as a variable, overlaid with the variables that the user set explicitly.
// Secrets from site files and file system settings are omitted, because the plan is sent and stored.
func (c *compiler) environment(job *plan.Job) plan.Environment {
	properties := c.impliedProperties(job)
	c.Imply(maps.Clone(properties))
	for _, name := range c.Names() {
		if !secretName.MatchString(name) || !c.FromSite(name) && !strings.HasPrefix(name, "fs.") {
			properties[name] = c.Get(name, "")
		}
	}
	delete(properties, "mapreduce.job.maps") // The engine sets it to the real number.
	values := c.asVariables(properties)
	values["HADOOP_ROOT_LOGGER"] = ""
	maps.Copy(values, c.explicitVariables())
	delete(values, "TMPDIR") // Each task has its own, whatever -cmdenv says.
	return plan.Environment{Values: values, Inherit: true}
}

// requestedVariables returns the variables that come from the command line, and not from defaults or site files.
func (c *compiler) requestedVariables() map[string]string {
	properties := map[string]string{}
	for _, name := range c.Names() {
		if !c.FromSite(name) && !hadoopProperty.MatchString(name) {
			properties[name] = c.Get(name, "")
		}
	}
	values := c.asVariables(properties)
	maps.Copy(values, c.explicitVariables())
	return values
}

var hadoopProperty = regexp.MustCompile(`^(mapred|mapreduce|stream|yarn|fs|dfs|io|textinputformat|num\.key)\.|^tmp(files|archives)$`)

func (c *compiler) asVariables(properties map[string]string) map[string]string {
	limit := int(c.integer("stream.jobconf.truncate.limit", -1))
	values := make(map[string]string, len(properties))
	for _, name := range slices.Sorted(maps.Keys(properties)) { // Sorted, since two names may map to one variable.
		value := properties[name]
		if limit >= 0 && limit < utf8.RuneCountInString(value) {
			value = string([]rune(value)[:limit])
		}
		if name != "" {
			values[notInVariable.ReplaceAllString(name, "_")] = value
		}
	}
	return values
}

// impliedProperties returns the properties that Hadoop would set or default, where they are meaningful in Sluice.
func (c *compiler) impliedProperties(job *plan.Job) map[string]string {
	var inputs []string
	for _, input := range job.Stages[0].Sources[0].Inputs {
		inputs = append(inputs, hadoopconf.URI(hadoopconf.Join(input.Base, input.Pattern)))
	}
	properties := map[string]string{
		"fs.defaultFS":                                     "file:///",
		"mapreduce.framework.name":                         "local",
		"mapreduce.job.name":                               job.Name,
		"mapreduce.job.queuename":                          "default",
		"mapreduce.job.user.name":                          hadoopconf.User(),
		"mapreduce.job.working.dir":                        hadoopconf.URI(job.Folder),
		"mapreduce.map.maxattempts":                        strconv.Itoa(job.Attempts),
		"mapreduce.reduce.maxattempts":                     strconv.Itoa(job.Attempts),
		"mapreduce.task.timeout":                           "600000",
		"mapreduce.task.io.sort.mb":                        "100",
		"mapreduce.task.io.sort.factor":                    "10",
		"mapreduce.map.sort.spill.percent":                 "0.80",
		"mapreduce.map.output.compress":                    "false",
		"mapreduce.map.output.compress.codec":              defaultCodec,
		"mapreduce.map.speculative":                        "true",
		"mapreduce.reduce.speculative":                     "true",
		"mapreduce.input.fileinputformat.split.minsize":    "0",
		"mapreduce.output.fileoutputformat.compress.codec": defaultCodec,
		"mapreduce.output.fileoutputformat.compress":       "false",
		"mapreduce.output.fileoutputformat.outputdir":      hadoopconf.URI(job.Output.Location),
		"mapreduce.input.lineinputformat.linespermap":      "1",
		"mapred.input.format.class":                        c.inputFormat(),
		reducesProperty:                                    "1",
	}
	if list := strings.Join(inputs, ","); len(list) <= longestInputList {
		properties["mapreduce.input.fileinputformat.inputdir"] = list
	}
	return properties
}

// longestInputList keeps a job with thousands of inputs under Linux's limit on the size of one variable.
const longestInputList = 100_000

// explicitVariables returns the variables from -cmdenv, and from the properties that set a task's environment.
func (c *compiler) explicitVariables() map[string]string {
	values := c.taskVariables("mapred.child.env")
	forMaps, forReduces := c.taskVariables("mapreduce.map.env"), c.taskVariables("mapreduce.reduce.env")
	for name, value := range forMaps {
		if other, both := forReduces[name]; both && other != value {
			c.refuse("mapreduce.map.env and mapreduce.reduce.env differ on %s, but the commands share one environment; "+
				`start each with "env %[1]s=VALUE" instead`, name)
		}
	}
	maps.Copy(values, forMaps)
	maps.Copy(values, forReduces)
	for _, setting := range c.args["cmdenv"] {
		if name, value, ok := strings.Cut(c.Expand(setting), "="); ok && name != "" {
			values[name] = value
		} else {
			c.warn("as on Hadoop, -cmdenv %s is ignored: it is not NAME=VALUE", setting)
		}
	}
	return values
}

// taskVariables reads variables in Hadoop's two forms: PROPERTY=A=x,B=$B:y and PROPERTY.C=z.
func (c *compiler) taskVariables(property string) map[string]string {
	values := map[string]string{}
	for _, setting := range c.list(property) {
		if name, value, ok := strings.Cut(strings.TrimSpace(setting), "="); ok && name != "" {
			values[name] = os.ExpandEnv(value)
		}
	}
	for _, name := range c.Names() {
		if variable, ok := strings.CutPrefix(name, property+"."); ok && variable != "" {
			values[variable] = os.ExpandEnv(c.Get(name, ""))
		}
	}
	return values
}
