package template

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// A text means the same path whether it is closed as a path or matched as a glob, whatever a
// parameter holds, and nothing of an open date is left in it.
func FuzzTemplates(f *testing.F) {
	f.Add("logs/{{v}}/{{date-1h:%Y/%m/%d/%H}}.gz", "a[1]*", int32(1774830600))
	f.Add(`{{ date-7d..-1d }}/{{"{{"}}{{day}}`, "{{date}}", int32(0))
	f.Add("{{date+1mo:%-d %b %% %G-W%V}}{{v}}", `\`, int32(-1))
	f.Add("{{date:%e}}/{{date:%s}}", "", int32(1774830600))
	f.Fuzz(func(t *testing.T, text, value string, seconds int32) {
		p, at := testParams(t), time.Unix(int64(seconds), 0).UTC()
		// A job file holds neither a NUL nor broken UTF-8.
		if strings.Contains(text, mark) || !utf8.ValidString(text+" "+value) || p.Set("v", value) != nil {
			return
		}
		unbound, err := p.Expand(text, Input)
		if err != nil {
			return
		}
		globs := BindText(unbound, Input, at)
		if len(globs) == 0 || len(globs) > maxRange || slices.ContainsFunc(globs, HasDates) || HasDates(Show(unbound)) {
			t.Fatalf("%q was closed as %.200q and shown as %q", text, globs, Show(unbound))
		}
		plain, err := p.Expand(text, Path)
		if err != nil || KindOf(text) != Path || strings.ContainsAny(withoutTemplates(text), `\}`) {
			return
		}
		path := BindText(plain, Path, at)[0]
		for _, glob := range []string{globs[0], DateGlob(unbound)} {
			if matched, err := doublestar.Match(glob, path); !matched {
				t.Errorf("%q is the path %q, which its glob %q misses: %v", text, path, glob, err)
			}
		}
	})
}
