package hadoopconf

import (
	"os"
	"strings"
	"testing"
)

// load reads a.xml and then b.xml, in a new folder that holds files.
func load(t *testing.T, files map[string]string, definitions ...string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("HADOOP_CONF_DIR", os.DevNull)
	generic := Generic{Definitions: definitions}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a.xml", "b.xml"} {
		if files[name] != "" {
			generic.Files = append(generic.Files, name)
		}
	}
	return Load(generic)
}

func wrap(text string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + text + "</configuration>"
}

func TestFiles(t *testing.T) {
	const one, two = "<property><name> k </name><value>1</value></property>", `<property name="k" value="2"/>`
	for _, c := range []struct {
		files map[string]string
		want  string // The value of k, or a part of the error.
	}{
		{map[string]string{"a.xml": wrap(one), "b.xml": wrap(two)}, "2"},
		{map[string]string{"a.xml": wrap(`<property><name>k</name><value>1</value><final>true</final></property>`), "b.xml": wrap(two)}, "1"},
		{map[string]string{"a.xml": "\ufeff<?xml version=\"1.0\"?>\r\n<!-- saved on Windows -->\r\n" + wrap(one)}, "1"},
		{map[string]string{"a.xml": `<?xml version="1.0" encoding="ISO-8859-1"?>` + wrap("<property name='k' value='\xe9'/>")}, "é"},
		{map[string]string{"a.xml": wrap(one + `<xi:include href="more"/>`), "more": wrap(two)}, "2"},
		{map[string]string{"a.xml": wrap(`<xi:include href="more"/>` + one), "more": two}, "1"},
		{map[string]string{"a.xml": wrap(`<xi:include href="none"><xi:fallback>` + two + `</xi:fallback></xi:include>`)}, "2"},
		{map[string]string{"a.xml": wrap(`<xi:include href="none"/>`)}, "open none: no such file"},
		{map[string]string{"a.xml": wrap(`<xi:include href="a.xml"/>`)}, "a.xml includes itself"},
		{map[string]string{"a.xml": "<project/>"}, "starts with <project>"},
		{map[string]string{"a.xml": "k=1"}, "a.xml is not a Hadoop configuration file"},
	} {
		config, err := load(t, c.files)
		if err != nil && (len(c.want) < 3 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v: %v", c.files, err)
		} else if err == nil && config.Get("k", "") != c.want {
			t.Errorf("%v: got %q, want %q", c.files, config.Get("k", ""), c.want)
		}
	}
}

func TestExpansion(t *testing.T) {
	t.Setenv("SET", "set")
	t.Setenv("EMPTY", "")
	config, err := load(t, nil, "a=1", "b=${a}${a}", "loop=x${loop}", "ping=${pong}", "pong=${ping}", "mapred.job.name=n=m")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"${b}": "11", "${a} ${none} ${a}": "1 ${none} ${a}", "${loop}": "${loop}", "${ping}": "${ping}",
		"${mapreduce.job.name}": "n=m", "${env.SET}": "set", "${env.EMPTY:-d}": "d", "${env.EMPTY-d}": "",
	} {
		if got := config.Expand(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestLocations(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", "ann")
	for _, c := range [][3]string{
		{"", "/a/../b/", "/b"},
		{"local", "/a", "/a"},
		{"file:///", "file:/a b%20", "/a b%20"},
		{"hdfs://nn:8020/", "logs", "hdfs://nn:8020/user/ann/logs"},
		{"hdfs://nn:8020", "/logs", "hdfs://nn:8020/logs"},
		{"hdfs://nn:8020", "hdfs:///logs", "hdfs://nn:8020/logs"},
		{"hdfs://nn:8020", "hdfs://other/logs", "hdfs://other/logs"},
		{"hdfs://nn:8020", "file:///logs", "/logs"},
		{"nn:8020", "/logs", "hdfs://nn:8020/logs"},
		{"", "s3a://bucket/k", "s3://bucket/k"},
		{"", "node://*/logs", "node://*/logs"},
	} {
		config, err := load(t, nil, "fs.default.name="+c[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := config.Location(c[1]); got != c[2] || err != nil {
			t.Errorf("%s on %q: got %q, %v; want %q", c[1], c[0], got, err, c[2])
		}
	}
}
