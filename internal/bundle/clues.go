package bundle

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// namedFolder matches Python's listing of a folder that it names, such as a side.
var namedFolder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`Path\(["'][\w/-]+["']\)\.\w+\(`) })

// anyScript matches code that may come to any script without a trace of its name.
var anyScript = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?m)" + strings.Join([]string{
		// It lists a folder that it does not name.
		`\b(listdir|scandir|iterdir|walk|[ir]?glob|opendir|readdir(Sync)?)\(\s*([^"'\s]|["']\W)`,
		`(^|[\s;|&(])(find|ls|run-parts)( +-\w+)*( +["$.]| *([|;)]|$))`,
		`\b(in|cat|cp|\w+sum) +\*|([."')}]|\$\w+)/\*|\bgrep +-\w*[rR]`,
		// It runs what it has worked out.
		`\b(subprocess|[pP]open|system|exec[lv]?p?e?|eval|child_process)\b\s*[.("']|\b(import|from) +subprocess`,
		`(^|[\s;|&("'])((ba|da|z)?sh|source|\.|python3?|perl|ruby|node|Rscript|-f|exec|eval)( +-\w+)* +"?\$(\{?\w+\}?|\([^)]*\))"?([\s;|&)]|$)`,
		`\./[\w-]*[$%{]|\bxargs\b.*\b((ba)?sh|python3?)\b`,
	}, "|"))
})

// clues are what some text shows of the scripts that it may use.
type clues struct {
	text string
	// any and anyPython say that it may use every script, or every Python module.
	any, anyPython bool
	// loaded are the words of the lines that load code.
	loaded map[string]bool
	// folders are the elements of the paths that do not end in a file's name, and globs the last
	// elements that have both wildcards and letters.
	folders, globs map[string]bool
	// patterns holds the answers of hasPatternFor, by suffix.
	patterns map[string]bool
}

// cluesIn takes, with bareNames, any line for one that loads code. It seeks only names and suffixes
// unless isCode is set.
func cluesIn(text string, bareNames, isCode bool) *clues {
	c := &clues{text: text, loaded: loadedNames(text, bareNames), folders: map[string]bool{}, globs: map[string]bool{}, patterns: map[string]bool{}}
	c.anyPython = slices.ContainsFunc([]string{"importlib", "__import__", "runpy", "pkgutil", "pickle", "joblib"}, c.holds)
	if !isCode {
		return c
	}
	c.any = anyScript().MatchString(namedFolder().ReplaceAllString(text, ""))
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`()<>|&;,=:", r) }) {
		last := word[strings.LastIndexByte(word, '/')+1:]
		if strings.ContainsAny(last, "*?") && strings.ContainsFunc(last, isNamePart) {
			c.globs[last] = true
		}
		if path.Ext(last) == "" || strings.ContainsAny(last, "*?[{$%") {
			for element := range strings.SplitSeq(word, "/") {
				c.folders[element] = true
			}
		}
	}
	return c
}

func (c *clues) holds(word string) bool { return strings.Contains(c.text, word) }

// leadTo reports whether the text may use a script. It may if it has the script's name, or a pattern
// for it; the name without the suffix, in quotes or on a line that loads code; or a folder above it.
func (c *clues) leadTo(name string) bool {
	base, suffix := path.Base(name), path.Ext(name)
	if _, sought := c.patterns[suffix]; !sought {
		c.patterns[suffix] = suffix != "" && hasPatternFor(c.text, suffix)
	}
	stem := strings.TrimSuffix(base, suffix)
	if c.any || c.anyPython && suffix == ".py" || c.patterns[suffix] || c.loaded[stem] {
		return true
	}
	if slices.ContainsFunc([]string{base, `"` + stem + `"`, `'` + stem + `'`, "/" + stem + ".", "-M" + stem, "-m" + stem}, c.holds) {
		return true
	}
	for glob := range c.globs {
		if matches, _ := path.Match(glob, base); matches { // What is no glob matches nothing.
			return true
		}
	}
	folders := strings.Split(name, "/")
	return slices.ContainsFunc(folders[:len(folders)-1], func(folder string) bool { return c.loaded[folder] || c.folders[folder] })
}

func isNamePart(r rune) bool { return r == '_' || r == '-' || unicode.In(r, unicode.L, unicode.N) }

// loadedNames gives the words of the lines that may load code.
func loadedNames(text string, everyLine bool) map[string]bool {
	loaders := []string{"import", "require", "require_relative", "use", "source", "include", "load", "-m"}
	names := map[string]bool{}
	for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(text)) {
		if !everyLine && !slices.ContainsFunc(loaders, func(loader string) bool { return strings.Contains(line, loader) }) {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return !isNamePart(r) })
		if everyLine || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(loaders, word) }) {
			for _, word := range words {
				names[word] = true
			}
		}
	}
	return names
}

// hasPatternFor reports whether a suffix ends a name that is not written out: *.sh, $step.sh,
// n + ".py", n + "_rules.py".
func hasPatternFor(text, suffix string) bool {
	for {
		before, after, found := strings.Cut(text, suffix)
		if !found {
			return false
		}
		rest := strings.TrimRightFunc(before, isNamePart)
		stem, endsName := before[len(rest):], after == "" || !isNamePart(rune(after[0]))
		isTail := stem == "" || strings.ContainsAny(stem[:1], "_-") && !strings.HasPrefix(stem, "__")
		if endsName && (isTail || rest != "" && strings.ContainsAny(rest[len(rest)-1:], "$%*?}])")) {
			return true
		}
		text = after
	}
}
