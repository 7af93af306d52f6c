package typo

import "testing"

func TestHint(t *testing.T) {
	choices := []string{"run", "ui", "ls", "fs", "--slots", "--if-exists", "--keep-jobs", "--keep", "-mapper"}
	for typed, meant := range map[string]string{
		"rnu": "run", "RUN": "run", "slo": "--slots", "sf": "fs", "--slot": "--slots", "-slots": "--slots", "--if_exists": "--if-exists",
		"--ifexist": "--if-exists", "--kep": "--keep", "--keep-job": "--keep-jobs", "--maper": "-mapper",
		"": "", "--": "", "x": "", "cat": "", "frobnicate": "",
	} {
		want := ""
		if meant != "" {
			want = "; did you mean " + meant + "?"
		}
		if got := Hint(typed, choices); got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}
