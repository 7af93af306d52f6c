package jobfile

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/bundle/codescan"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/pipes"
)

// This file decides whether CSV input keeps the quotes that its fields do not need. The quotes are kept unless all
// of the job's code is of a few known kinds that cannot depend on them, such as cut -f or simple awk.

// A quoteUse says whether some code depends on quotes. The value for several pieces of code is their maximum.
type quoteUse int

const (
	ignoresQuotes quoteUse = iota
	mayUseQuotes
	usesQuotes
)

// setQuoteRules sets the quote rule of each source that reads CSV.
func setQuoteRules(job *plan.Job, files *ship.Bundle) {
	scripts := sync.OnceValue(files.Scripts)
	for i := range job.Stages {
		stage := &job.Stages[i]
		for j := range stage.Sources {
			source := &stage.Sources[j]
			if source.Format.Kind != plan.CSVFormat && source.Format.Unmapped == nil || !source.Format.CheckTables {
				continue
			}
			rule := quoteRule(job, stage, source, files, scripts())
			source.Format.KeepQuotes, source.Format.Quotes = true, rule
			if rule == plan.DropQuotes && len(stage.Sources) == 1 && len(stage.Sides) == 0 { // The stage has one source and no side inputs, so the rule need not wait for split planning to inspect other inputs.
				source.Format.KeepQuotes, source.Format.Quotes = false, ""
			}
		}
	}
}

var (
	// readsQuotes matches a CSV parser, or code that strips quotes itself.
	readsQuotes = lazyRegexp(`csv\.(reader|DictReader|NewReader)|from csv import|(read|scan)[._]csv|Text::CSV|\bCSV[.(]|fgetcsv|fread\(|` +
		`--i?csv\b|\b(mlr|xsv|qsv|duckdb|sqlite3|csv(cut|grep|sql|format|json|tk|tool))\b|` +
		`tr +-d +('[^']*"|\\")|s/\\?"//g|gsub\(/\^?\\?"|gsub\("\\""|\.(strip|replace)\(('"'|"\\"")`)
	// namesQuote matches a double quote that a program uses as data, and not to delimit a string.
	namesQuote = lazyRegexp(`\\"|'[^'\s]*"[^'\s]*'|\\0?42|\\x22|\b34\b|QUOTE_|quotechar|FPAT`)
	awkQuote   = lazyRegexp(`(^|[~(!&|,;{}])\s*/[^/\n]*"`)
	// countsCharacters matches code that slices a row or field by position, or evaluates it.
	countsCharacters = lazyRegexp(`\b(substr|length|index|match|g?sub|gensub|eval|literal_eval|loads?|shlex|re|find|len)\b|\[[^\]\n]*:[^\]\n]*\]|\]\[|FIELDWIDTHS|[~]`)
	splitsRows       = lazyRegexp(`\.split\(['"]([,;|]|\\t)['"]`)
)

// quoteRule returns the rule for a source, or "" if quotes are always kept.
func quoteRule(job *plan.Job, stage *plan.Stage, source *plan.Source, files *ship.Bundle, scripts map[string]string) plan.QuoteRule {
	takesFields := stage.Shuffle != nil && (source.Mapper == nil || stage.Shuffle.Reducer != nil && stage.Shuffle.Reducer.Builtin != "")
	if source.Mapper == nil && stage.Shuffle == nil {
		return ""
	}
	for _, mapper := range processes(source.Mapper) {
		code := codescan.CodeOf(mapper, scripts)
		if readsQuotes().MatchString(code) {
			return ""
		}
		takesFields = takesFields || splitsRows().MatchString(code) || slices.ContainsFunc(mapper.Programs(), func(program string) bool {
			return path.Base(program) == "cut" || codescan.IsAwk(program)
		})
	}
	switch use := quoteUseOf(job, stage, files, scripts); {
	case use == usesQuotes:
		return plan.RefuseMixedQuotes
	case use == mayUseQuotes || !takesFields:
		return plan.DropMixedQuotes
	default:
		return plan.DropQuotes
	}
}

// quoteUseOf reports whether any of a job's code or data may depend on CSV quotes. It skips the input files of the
// stage own, which split planning inspects later.
func quoteUseOf(job *plan.Job, own *plan.Stage, files *ship.Bundle, scripts map[string]string) (use quoteUse) {
	values := environment(job)
	isExternal := func(input plan.Input) bool { return input.Stage == "" }
	for i := range job.Stages {
		stage := &job.Stages[i]
		readsExternal := slices.ContainsFunc(stage.Sides, func(side plan.Side) bool { return slices.ContainsFunc(side.Inputs, isExternal) }) ||
			slices.ContainsFunc(stage.Sources, func(source plan.Source) bool { return slices.ContainsFunc(source.Inputs, isExternal) })
		if stage != own && readsExternal {
			use = mayUseQuotes
		}
		if stage.Shuffle != nil {
			values = append(values, stage.Shuffle.Key.Separator)
		}
	}
	if strings.Contains(strings.Join(values, ""), `"`) || files.HoldsQuotedFields() {
		return usesQuotes
	}
	if job.Setup != nil { // Setup may create any table or program.
		use = mayUseQuotes
	}
	for _, command := range commands(job) {
		use = max(use, quoteUseOfCommand(command, scripts))
	}
	for name, text := range scripts {
		switch path.Ext(name) {
		case ".sh", ".bash":
			use = max(use, quoteUseOfCommand(pipes.Command{Script: text}, scripts))
		case ".awk":
			use = max(use, quoteUseOfAwk(text))
		case ".py":
			use = max(use, quoteUseOfProgram(text))
		default:
			use = max(use, mayUseQuotes, quoteUseOfProgram(text))
		}
	}
	return use
}

func quoteUseOfCommand(command pipes.Command, scripts map[string]string) (use quoteUse) {
	if strings.Contains(command.Script, `\"`) {
		return usesQuotes
	}
	calls := command.Calls()
	if calls == nil {
		return mayUseQuotes
	}
	for _, call := range calls {
		use = max(use, quoteUseOfCall(call[0], call[1:], scripts))
	}
	return use
}

var (
	cutsByPosition = lazyRegexp(`(^| )(-[a-z]*[cb]|--(characters|bytes))`)
	plainWords     = lazyRegexp(`^[\pL\pN\s,;|^$:_/=*\\-]*$`)
)

func quoteUseOfCall(program string, arguments []string, scripts map[string]string) (use quoteUse) {
	isScript := func(word string) bool { return scripts[path.Clean(word)] != "" }
	// A file outside the bundle or an argument computed at run time cannot be inspected, so assume that it may depend
	// on quotes.
	if slices.ContainsFunc(arguments, func(word string) bool {
		return word == "" || strings.HasPrefix(word, "/") && !strings.ContainsAny(word, "{ ")
	}) {
		use = mayUseQuotes
	}
	name, text := path.Base(program), strings.Join(arguments, " ")
	switch {
	case codescan.IsAwk(program):
		for _, word := range arguments {
			use = max(use, quoteUseOfAwk(word))
		}
		return use
	case strings.HasPrefix(name, "python") && len(arguments) > 1 && arguments[0] == "-c":
		return max(use, quoteUseOfProgram(arguments[1]))
	case slices.Contains([]string{"perl", "ruby", "node", "Rscript", "jq"}, name):
		return max(mayUseQuotes, quoteUseOfProgram(text))
	case strings.Contains(text, `"`), namesQuote().MatchString(text), name == "cut" && cutsByPosition().MatchString(text):
		return usesQuotes
	case isScript(program), slices.ContainsFunc(arguments, isScript) && (strings.HasPrefix(name, "python") || name == "bash" || name == "sh"):
		return use
	case slices.Contains([]string{"cat", "cut", "paste", "tac", "join"}, name):
		return use
	case slices.Contains([]string{"grep", "tr", "sed", "sort", "uniq", "head", "tail"}, name) && plainWords().MatchString(text), name == "wc" && text == "-l":
		return use
	default:
		return mayUseQuotes
	}
}

// quoteUseOfAwk classifies an awk program or option. An unpaired quote in it must be data.
func quoteUseOfAwk(text string) quoteUse {
	isOption := strings.HasPrefix(text, "-F") || !strings.ContainsAny(text, "{$")
	if isOption && strings.Contains(text, `"`) || strings.Count(text, `"`)%2 == 1 || awkQuote().MatchString(text) {
		return usesQuotes
	}
	return quoteUseOfProgram(text)
}

func quoteUseOfProgram(text string) quoteUse {
	switch {
	case namesQuote().MatchString(text):
		return usesQuotes
	case countsCharacters().MatchString(text):
		return mayUseQuotes
	default:
		return ignoresQuotes
	}
}

// lazyRegexp compiles a pattern on first use, to keep start-up fast.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
