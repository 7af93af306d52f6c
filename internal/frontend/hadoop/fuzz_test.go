package hadoop

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/spf13/pflag"

	"sluice/internal/plan"
)

// A command line is refused, or else gives a plan within the limits, the same each time, and a job
// file in which its words are only ever values.
func FuzzCommandLine(f *testing.F) {
	f.Add("-mapper|sh -c 'cut -f1'|-reducer|aggregate|-numReduceTasks|3|-cmdenv|A=${user.name}|--slots=2")
	f.Add("-D|" + comparatorProperty + "=" + keyFieldComparator + "|-D" + comparatorOptionsProperty + "=-k2.1,2nr -r|-io|typedbytes|-mapper|cat")
	f.Add("-files|a.py#b,c|-archives=x.zip#d|-input|a,{b,c}*|d|-inputreader|StreamXmlRecordReader,begin=<a>,end=</a>|-lazyOutput")
	f.Add("-jobconf|a=${b}${b}|-D|b=${a}|-D|mapred.job.name=${a}|-D|mapred.max.split.size=1k|-D|stream.num.map.output.key.fields=2")
	f.Add("-partitioner|" + keyFieldPartitioner + "|-D|mapred.text.key.partitioner.options=-k1,2|-reducer|" + fieldSelection +
		"|-D|mapreduce.fieldsel.reduce.output.key.value.fields.spec=0,2-3:1-")
	f.Fuzz(func(t *testing.T, line string) {
		withoutSite(t)
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		own.IntP("slots", "s", 0, "")
		args, err := ParseArgs(strings.Split(line+"|-input|in|-output|out", "|"), own)
		// No argument holds a NUL, and files of properties would be this machine's.
		if err != nil || strings.Contains(line, "\x00") || len(args.generic().Files) > 0 {
			return
		}
		job, err := Compile(args)
		if err != nil {
			return
		}
		if again, err := Compile(args); err != nil || !reflect.DeepEqual(job.Plan, again.Plan) {
			t.Errorf("a second compilation gave %+v and %v, not %+v", again.Plan, err, job.Plan)
		}
		checkRunnable(t, job)
		var settings struct{ Name string }
		if _, err := toml.Decode(job.JobFile(), &settings); utf8.ValidString(line) && (err != nil || settings.Name != job.Plan.Name) {
			t.Errorf("the job file names %q, or does not parse: %v\n%s", settings.Name, err, job.JobFile())
		}
	})
}

func checkRunnable(t *testing.T, job *Job) {
	t.Helper()
	stage := job.Plan.Stages[0]
	splitting := stage.Sources[0].Splitting
	runnable := job.Plan.Attempts > 0 && job.Plan.IdleTimeout >= 0 && job.Plan.MaxRunning >= 0 &&
		len(stage.Sources[0].Inputs) > 0 && (splitting.Size > 0 || splitting.Lines > 0) &&
		(stage.Shuffle == nil || stage.Shuffle.Reducers > 0 && stage.Shuffle.Reducers <= plan.MaxReducers)
	for _, command := range stage.Commands() {
		runnable = runnable && len(command.Argv) > 0
	}
	if text, err := json.Marshal(job.Plan); err != nil || !runnable {
		t.Errorf("the plan cannot run: %v\n%s", err, text)
	}
}
