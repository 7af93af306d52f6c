package hadoop

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"sluice/internal/plan"
)

// compile takes options between spaces, and adds an input and an output.
func compile(t *testing.T, options string) (*Job, error) {
	t.Helper()
	args, err := ParseArgs(strings.Fields(options+" -input in -output out"), pflag.NewFlagSet("", pflag.ContinueOnError))
	if err != nil {
		return nil, err
	}
	return Compile(args)
}

func mustCompile(t *testing.T, options string) *Job {
	t.Helper()
	job, err := compile(t, options)
	if err != nil {
		t.Fatalf("%s: %v", options, err)
	}
	return job
}

func withoutSite(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", os.DevNull)
	for _, name := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		t.Setenv(name, "")
	}
	t.Setenv("HADOOP_USER_NAME", "ann")
}

func TestOptionsReachThePlan(t *testing.T) {
	withoutSite(t)
	reducers := func(j *plan.Job) any { return j.Stages[0].Shuffle.Reducers }
	splitSize := func(j *plan.Job) any { return j.Stages[0].Sources[0].Splitting.Size }
	goal := func(j *plan.Job) any { return j.Stages[0].Sources[0].Splitting.TargetTasks }
	limits := func(j *plan.Job) any { return []any{j.Speculate, j.Priority, j.MaxRunning, j.Attempts, j.IdleTimeout} }
	needs := func(j *plan.Job) any { return []any{j.Stages[0].Resources.Map, j.Stages[0].Resources.Reduce, j.Pool} }
	variable := func(j *plan.Job) any { return j.Environment.Values["A"] }
	for _, c := range []struct {
		options string
		get     func(*plan.Job) any
		want    any
	}{
		{"-D mapreduce.job.reduces=2 -jobconf mapreduce.job.reduces=3", reducers, 3},
		{"-jobconf mapreduce.job.reduces=3 -numReduceTasks 4 -numReduceTasks 5", reducers, 4},
		{"-D mapreduce.job.reduces=2 -jobconf mapred.reduce.tasks=3", reducers, 2},
		{"-D mapreduce.job.reduces", reducers, 1},
		{"-numReduceTasks 4 -reducer NONE", func(j *plan.Job) any { return j.Stages[0].Shuffle == nil }, true},
		{"-D stream.num.map.output.key.fields=-2 -mapper cat", func(j *plan.Job) any { return j.Stages[0].Sources[0].Mapper.Stdout.KeyFields }, 1},

		{"", limits, []any{true, 0, 0, 4, 10 * time.Minute}},
		{"-D mapred.reduce.tasks.speculative.execution=false -D mapred.job.priority=very_low -D mapred.task.timeout=0",
			limits, []any{false, -2, 0, 4, time.Duration(0)}},
		{"-D mapreduce.job.priority=7 -D mapreduce.job.running.reduce.limit=5 -D mapreduce.map.maxattempts=1",
			limits, []any{true, 7, 5, 1, 10 * time.Minute}},
		{"-D mapreduce.job.priority=NORMAL -D mapreduce.job.running.map.limit=2 -D mapreduce.job.running.reduce.limit=5",
			limits, []any{true, 0, 2, 4, 10 * time.Minute}},

		{"-D mapreduce.job.queuename=default -D mapreduce.map.memory.mb=-1 -D mapreduce.reduce.memory.mb=4g", needs, []any{plan.Needs{}, plan.Needs{}, ""}},
		{"-D mapred.job.queue.name=root.ads -D mapreduce.map.cpu.vcores=4 -D mapred.job.reduce.memory.mb=2048",
			needs, []any{plan.Needs{CPUs: 4, Advisory: true}, plan.Needs{Memory: 2 << 30, Advisory: true}, "ads"}},

		{"", splitSize, int64(32 << 20)},
		{"-fs=hdfs://nn", splitSize, int64(128 << 20)},
		{"-fs nn:8020 -D dfs.block.size=64M", splitSize, int64(64 << 20)},
		{"-D mapreduce.job.maps=9", goal, 1},
		{"-D mapreduce.framework.name=yarn", goal, 2},
		{"-fs hdfs://nn", func(j *plan.Job) any { return j.Output.Location }, "hdfs://nn/user/ann/out"},

		{"-cmdenv A=${mapred.reduce.tasks}/${user.name}/${unknown}", variable, "1/ann/${unknown}"},
		{"-D A=property -D mapreduce.map.env=A=task", variable, "task"},
		{"-D A=abcdef -D stream.jobconf.truncate.limit=3", variable, "abc"},
		{"-D fs.s3a.secret.key=x", func(j *plan.Job) any { return j.Environment.Values["fs_s3a_secret_key"] }, ""},
	} {
		if got := c.get(mustCompile(t, c.options).Plan); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.options, got, c.want)
		}
	}
}

func TestRefusalsNameTheCauseAndAWayOut(t *testing.T) {
	withoutSite(t)
	for options, want := range map[string]string{
		"-mapper " + libPackage + "TokenCountMapper":                                                         "TokenCountMapper; use -mapper \"awk",
		"-reducer " + libPackage + "LongSumReducer":                                                          "LongSumReducer; use -reducer aggregate",
		"-combiner com.example.Sum":                                                                          "-combiner: Sluice runs no Java and has no com.example.Sum",
		"-D mapred.mapper.class=com.example.Map":                                                             "com.example.Map",
		"-partitioner KeyFieldBasedPartitioner":                                                              "use " + keyFieldPartitioner,
		"-inputformat SequenceFileAsTextInputFormat":                                                         "SequenceFileAsTextInputFormat; turn the files into text",
		"-inputreader com.example.Reader":                                                                    "com.example.Reader; use StreamXmlRecordReader",
		"-inputreader StreamXmlRecordReader,begin=<a>":                                                       "needs both marks",
		"-inputreader StreamXmlRecordReader,begin=a,end=b,slowmatch=true":                                    "slowmatch",
		"-outputformat " + libPackage + "MultipleTextOutputFormat":                                           "$mapreduce_task_output_dir",
		"-D mapred.output.compress=true -D mapred.output.compression.codec=x":                                "has no x; use " + codecPackage + "GzipCodec",
		"-D io.compression.codecs=com.hadoop.compression.lzo.LzopCodec":                                      "LzopCodec; use input that is plain",
		"-D mapred.output.key.comparator.class=com.example.Order":                                            "com.example.Order; use " + keyFieldComparator,
		"-D mapred.output.value.groupfn.class=com.example.Groups":                                            "com.example.Groups",
		"-D mapred.input.pathFilter.class=com.example.Filter":                                                "use a glob",
		"-D mapred.working.dir=/data":                                                                        "mapreduce.job.working.dir",
		"-D mapreduce.map.env=A=1 -D mapreduce.reduce.env=A=2":                                               "differ on A",
		"-D fs.s3a.encryption.algorithm=CSE-KMS -fs s3a://bucket":                                            "make it the bucket's default",
		"-D fs.s3a.bucket.bucket.acl.default=Private -fs s3a://bucket":                                       "make it the bucket's default",
		"-D mapreduce.job.encrypted-intermediate-data=true":                                                  "encrypted disk",
		"-D fs.permissions.umask-mode=rwx":                                                                   "umask",
		"-D fs.s3a.endpoint=store.example -fs s3a://bucket":                                                  "set AWS_ENDPOINT_URL",
		"-D mapred.job.priority=urgent":                                                                      `VERY_HIGH, not "urgent"`,
		"-numReduceTasks many":                                                                               `whole number, not "many"`,
		"-numReduceTasks 10001":                                                                              "from 0 to 10000",
		"-D " + comparatorProperty + "=" + keyFieldComparator + " -D " + comparatorOptionsProperty + "=-k1g": "-k1g is not of the form",
		"-mapper python3 map.py":                                                                             "needs quotes around it",
		"-mapper":                                                                                            "-mapper needs a value",
		"-input a,":                                                                                          "empty path",
	} {
		if _, err := compile(t, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	withoutSite(t)
	for options, want := range map[string]string{
		"-D mapreduce.map.memory.mb=4096 -D mapred.child.java.opts=-Xmx1g -D mapreduce.job.queuename=q -libjars a.jar -verbose": "",
		"-D mapred.output.value.groupfn.class=" + keyFieldComparator:                                                            "",
		"-D fs.s3a.bucket.other.encryption.key=k -D fs.s3a.acl.default= -fs s3a://bucket":                                       "",
		"-D fs.s3a.access.key=hush":                  "",
		"-D fs.s3a.access.key=hush -fs s3a://bucket": "fs.s3a.access.key is not followed",
		"-D mapred.max.map.failures.percent=5":       "nothing is published",
		"-D mapred.text.key.comparator.options=-n":   "does nothing without",
		"-D mapred.output.compress=yes":              "counts as false",
		"-D mapred.map.tasks=8":                      "mapreduce.job.maps is ignored",
		"-io json -mapper cat":                       "counts as text",
		"-background":                                "waits for the job",
	} {
		got := strings.Join(mustCompile(t, options).Warnings, "\n")
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "hush") {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
}

func TestTheSitesSecretsStayOutOfThePlan(t *testing.T) {
	site := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", site)
	text := `<configuration><property name="db.password" value="hush"/><property name="db.host" value="h"/></configuration>`
	if err := os.WriteFile(filepath.Join(site, "core-site.xml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	values := mustCompile(t, "-D my.token=mine").Plan.Environment.Values
	if values["db_password"] != "" || values["db_host"] != "h" || values["my_token"] != "mine" {
		t.Errorf("got %v", values)
	}
}

func TestSplitWords(t *testing.T) {
	for text, want := range map[string][]string{
		"  a  b\tc ":       {"a", "b\tc"},
		`a "b 'c'" 'd "e'`: {"a", "b 'c'", `d "e`},
		`--k='v w'x`:       {"--k=", "v w", "x"},
		`a '' "" b\ c`:     {"a", `b\`, "c"},
		`a 'open end `:     {"a", "open end "},
	} {
		if got := splitWords(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
