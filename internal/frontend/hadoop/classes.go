package hadoop

import (
	"regexp"
	"slices"
	"strings"
)

// The Java packages of the classes that have a counterpart here.
const (
	mapredPackage    = "org.apache.hadoop.mapred."
	libPackage       = mapredPackage + "lib."
	streamingPackage = "org.apache.hadoop.streaming."
	codecPackage     = "org.apache.hadoop.io.compress."
)

// javaClass matches a name such as com.example.WordMapper, and not a script such as map.R.
var javaClass = regexp.MustCompile(`^([a-z_]\w*\.){2,}[A-Z][\w$]+$`)

// refuseClass turns down a Java class, with the nearest thing that works, or else the choices.
func (s *settings) refuseClass(setting, class, choices string) {
	advice := substitute(class[strings.LastIndexByte(class, '.')+1:])
	if advice == "" {
		advice = "use " + choices
	}
	s.refuse("%s: Sluice runs no Java and has no %s; %s", setting, class, advice)
}

func substitute(shortName string) string {
	switch shortName {
	case "TokenCountMapper", "TokenCounterMapper":
		return `use -mapper "awk '{ for (i = 1; i <= NF; i++) print $i \"\t1\" }'"`
	case "RegexMapper":
		return "use a mapper that runs grep -o"
	case "InverseMapper":
		return "use a mapper that prints the value, a tab and the key"
	case "LongSumReducer", "IntSumReducer":
		return "use -reducer aggregate, with LongValueSum: before each key"
	case "TotalOrderPartitioner":
		return "use -numReduceTasks 1 for sorted output"
	case "LongWritable$DecreasingComparator":
		return "use " + keyFieldComparator + " with " + comparatorOptionsProperty + "=-nr"
	case "SequenceFileInputFormat", "SequenceFileAsTextInputFormat", "AutoInputFormat":
		return "turn the files into text first, with Hadoop's own `hadoop fs -text`"
	case "NullOutputFormat":
		return "use -lazyOutput, with a last command that prints nothing"
	case "LazyOutputFormat":
		return "use -lazyOutput"
	case "MultipleTextOutputFormat":
		return "write the extra files under $mapreduce_task_output_dir"
	}
	return ""
}

// vet deals with the properties that would change a job's result on Hadoop and have no
// counterpart. Any other that nothing reads only tunes a JVM or YARN, or is the user's own.
func (c *compiler) vet() {
	for _, name := range c.Names() {
		value := c.word(name)
		if name == "mapreduce.job.working.dir" {
			c.refuse("%s is not supported; write the paths in full", name)
		} else if name == "mapreduce.job.encrypted-intermediate-data" && c.boolean(name, false) {
			c.refuse("%s is not supported; keep --scratch or --data on an encrypted disk, and add -D %[1]s=false", name)
		} else if choices := classChoices(name); choices != "" && !changesNothing(name, value) {
			c.refuseClass(name, value, choices)
		} else if effect := unmetEffect(name, value); effect != "" {
			c.warn("%s=%s is not followed: %s", name, value, effect)
		}
	}
	if c.args.has("background") {
		c.warn("-background is not followed: the command waits for the job")
	}
}

// changesNothing knows the classes that do what Hadoop does without them. A grouping comparator
// is asked to compare whole keys, which those of the key-field kind do by their bytes.
func changesNothing(name, class string) bool {
	if strings.Contains(name, ".group.comparator.") {
		return class == textComparator || class == keyFieldComparator || class == newKeyFieldComparator
	}
	return class == mapredPackage+"FileOutputCommitter" || class == streamingPackage+"io.IdentifierResolver"
}

var (
	// s3Protection matches the properties that say how privately Hadoop stores data on S3, and
	// s3Identity those that say as whom.
	s3Protection = regexp.MustCompile(`^fs\.s3[an]?\..*(?i:encryption|\bacl\b)`)
	s3Identity   = regexp.MustCompile(`^fs\.s3[an]?\..*(?i:key|credentials|token|role)`)
	// s3ServerEncryption matches those that Sluice applies, unless they ask for encryption on the client's side.
	s3ServerEncryption = regexp.MustCompile(`^fs\.s3a\.(bucket\..+\.)?(encryption\.(algorithm|key)|server-side-encryption(-algorithm|\.key))$`)
)

// vetStorage deals with the S3 settings of a job that uses S3, without showing their values.
func (c *compiler) vetStorage(job *Job) {
	var buckets []string
	for _, location := range job.data() {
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
		case s3ServerEncryption.MatchString(name) && !strings.HasPrefix(c.word(name), "CSE"): // It is in Output.NewFiles.
		case s3Protection.MatchString(name):
			c.refuse("%s is not supported, and the data would be stored without it; make it the bucket's default, and add -D %[1]s=", name)
		case s3Identity.MatchString(name):
			c.warn("%s is not followed: S3 is reached with the AWS_* variables and ~/.aws", name)
		}
	}
}

// classChoices says what to use in place of a property that only a Java class can satisfy.
func classChoices(name string) string {
	switch name {
	case "mapreduce.job.output.group.comparator.class", "mapreduce.job.combiner.group.comparator.class",
		"mapred.combiner.group.comparator.class":
		return "a reducer that finds where each group ends, since it reads every key"
	case "mapreduce.input.pathFilter.class":
		return "a glob in -input"
	case "mapreduce.job.map.class", "mapred.map.runner.class":
		return "-mapper"
	case "mapreduce.job.combine.class":
		return "-combiner"
	case "mapreduce.job.reduce.class":
		return "-reducer"
	case "mapreduce.job.partitioner.class":
		return "-partitioner"
	case "mapreduce.job.inputformat.class":
		return "-inputformat"
	case "mapreduce.job.outputformat.class", "mapred.output.committer.class":
		return "the default, which publishes text parts once the job has succeeded"
	case "stream.io.identifier.resolver.class":
		return "-io text, keyonlytext, rawbytes or typedbytes"
	}
	return ""
}

// unmetEffect says what happens instead, for a property whose neglect cannot give wrong parts.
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
