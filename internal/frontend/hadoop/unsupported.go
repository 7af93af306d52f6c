package hadoop

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The Java packages of the supported classes.
const (
	mapredPackage    = "org.apache.hadoop.mapred."
	libPackage       = mapredPackage + "lib."
	streamingPackage = "org.apache.hadoop.streaming."
	codecPackage     = "org.apache.hadoop.io.compress."
)

// javaClass matches a name such as com.example.WordMapper, and not a script such as map.R.
var javaClass = regexp.MustCompile(`^([a-z_]\w*\.){2,}[A-Z][\w$]+$`)

// refuseClass rejects a Java class. The message suggests a substitute if one is known, and otherwise the choices.
func (s *settings) refuseClass(setting, class, choices string) {
	advice := cmp.Or(substitutes[class[strings.LastIndexByte(class, '.')+1:]], "use "+choices)
	s.refuse("%s: Sluice runs no Java and has no %s; %s", setting, class, advice)
}

// substitutes says what to use instead of a well-known Java class, by its short name.
var substitutes = map[string]string{
	"TokenCountMapper":                  `use -mapper "awk '{ for (i = 1; i <= NF; i++) print $i \"\t1\" }'"`,
	"TokenCounterMapper":                `use -mapper "awk '{ for (i = 1; i <= NF; i++) print $i \"\t1\" }'"`,
	"RegexMapper":                       "use a mapper that runs grep -o",
	"InverseMapper":                     "use a mapper that prints the value, a tab and the key",
	"LongSumReducer":                    "use -reducer aggregate, with LongValueSum: before each key",
	"IntSumReducer":                     "use -reducer aggregate, with LongValueSum: before each key",
	"TotalOrderPartitioner":             "use -numReduceTasks 1 for sorted output",
	"LongWritable$DecreasingComparator": "use " + keyFieldComparator + " with " + comparatorOptionsProperty + "=-nr",
	"SequenceFileInputFormat":           "turn the files into text first, with Hadoop's own `hadoop fs -text`",
	"SequenceFileAsTextInputFormat":     "turn the files into text first, with Hadoop's own `hadoop fs -text`",
	"AutoInputFormat":                   "turn the files into text first, with Hadoop's own `hadoop fs -text`",
	"NullOutputFormat":                  "use -lazyOutput, with a last command that prints nothing",
	"LazyOutputFormat":                  "use -lazyOutput",
	"MultipleTextOutputFormat":          "write the extra files under $mapreduce_task_output_dir",
}

// checkProperties rejects or warns about the unsupported properties that would affect a job on Hadoop. All other
// unsupported properties only tune a JVM or YARN, or are the user's own.
func (c *compiler) checkProperties() {
	for _, name := range c.Names() {
		value := c.word(name)
		if name == "mapreduce.job.working.dir" {
			c.refuse("%s is not supported; write the paths in full", name)
		} else if name == "mapreduce.job.encrypted-intermediate-data" && c.boolean(name, false) {
			c.refuse("%s is not supported; keep --scratch or --data on an encrypted disk, and add -D %[1]s=false", name)
		} else if choices := classProperties[name]; choices != "" && !changesNothing(name, value) {
			c.refuseClass(name, value, choices)
		} else if effect := unmetEffect(name, value); effect != "" {
			c.warn("%s=%s is not followed: %s", name, value, effect)
		}
	}
	if c.args.has("background") {
		c.warn("-background is not followed: the command waits for the job")
	}
}

// changesNothing reports whether setting the named property to class leaves Hadoop's default behavior unchanged. That
// includes the key-field comparators when used for grouping, since they then compare whole keys as bytes.
func changesNothing(name, class string) bool {
	if strings.Contains(name, ".group.comparator.") {
		return class == textComparator || class == keyFieldComparator || class == newKeyFieldComparator
	}
	return class == mapredPackage+"FileOutputCommitter" || class == streamingPackage+"io.IdentifierResolver"
}

var (
	// s3Protection matches the properties for S3 encryption and ACLs, and s3Identity those for credentials.
	s3Protection = regexp.MustCompile(`^fs\.s3[an]?\..*(?i:encryption|\bacl\b)`)
	s3Identity   = regexp.MustCompile(`^fs\.s3[an]?\..*(?i:key|credentials|token|role)`)
	// s3ServerEncryption matches the encryption properties. Sluice supports them, except for client-side encryption.
	s3ServerEncryption = regexp.MustCompile(`^fs\.s3a\.(bucket\..+\.)?(encryption\.(algorithm|key)|server-side-encryption(-algorithm|\.key))$`)
)

// checkS3Properties rejects or warns about unsupported S3 properties if the job uses S3. It never shows their
// values.
func (c *compiler) checkS3Properties(job *Job) {
	var buckets []string
	for _, location := range job.dataPaths() {
		if rest, isS3 := strings.CutPrefix(location, "s3://"); isS3 {
			bucket, _, _ := strings.Cut(rest, "/")
			buckets = append(buckets, bucket)
		}
	}
	for _, name := range c.Names() {
		ofOneBucket, isForOne := strings.CutPrefix(name, "fs.s3a.bucket.")
		applies := slices.ContainsFunc(buckets, func(bucket string) bool { return !isForOne || strings.HasPrefix(ofOneBucket, bucket+".") })
		switch {
		case !applies || c.word(name) == "":
		case s3ServerEncryption.MatchString(name) && !strings.HasPrefix(c.word(name), "CSE"): // Applied through Output.NewFiles.
		case s3Protection.MatchString(name):
			c.refuse("%s is not supported, and the data would be stored without it; make it the bucket's default, and add -D %[1]s=", name)
		case s3Identity.MatchString(name):
			c.warn("%s is not followed: S3 is reached with the AWS_* variables and ~/.aws", name)
		}
	}
}

// classProperties says what to use instead of each property that needs a Java class.
var classProperties = map[string]string{
	"mapreduce.job.output.group.comparator.class":   "a reducer that finds where each group ends, since it reads every key",
	"mapreduce.job.combiner.group.comparator.class": "a reducer that finds where each group ends, since it reads every key",
	"mapred.combiner.group.comparator.class":        "a reducer that finds where each group ends, since it reads every key",
	"mapreduce.input.pathFilter.class":              "a glob in -input",
	"mapreduce.job.map.class":                       "-mapper",
	"mapred.map.runner.class":                       "-mapper",
	"mapreduce.job.combine.class":                   "-combiner",
	"mapreduce.job.reduce.class":                    "-reducer",
	"mapreduce.job.partitioner.class":               "-partitioner",
	"mapreduce.job.inputformat.class":               "-inputformat",
	"mapreduce.job.outputformat.class":              "the default, which publishes text parts once the job has succeeded",
	"mapred.output.committer.class":                 "the default, which publishes text parts once the job has succeeded",
	"stream.io.identifier.resolver.class":           "-io text, keyonlytext, rawbytes or typedbytes",
}

// unmetEffect describes what happens instead of an unsupported property that is safe to ignore, or returns "".
func unmetEffect(name, value string) string {
	switch name {
	case "mapreduce.map.failures.maxpercent", "mapreduce.reduce.failures.maxpercent",
		"mapreduce.map.skip.maxrecords", "mapreduce.reduce.skip.maxgroups":
		if value != "0" {
			return "a task that keeps failing fails the job, and nothing is published"
		}
	case "mapreduce.fileoutputcommitter.marksuccessfuljobs":
		if strings.EqualFold(value, "false") {
			return "_SUCCESS is always written"
		}
	case "mapreduce.map.debug.script", "mapreduce.reduce.debug.script":
		return "a failed command's last lines on stderr are shown instead"
	case "mapreduce.job.end-notification.url":
		return "no request is sent"
	}
	return ""
}
