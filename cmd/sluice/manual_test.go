package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"sluice/conf"
)

const checkout = "../../"

// A page is a Markdown file, named from the top of the checkout.
type page struct{ name, text string }

func (p page) isGuide() bool  { return strings.HasPrefix(p.name, "docs/guides/") }
func (p page) isREADME() bool { return strings.HasSuffix(p.name, "README.md") }

func manual(t *testing.T) (pages []page) {
	for _, pattern := range []string{"README.md", "CONTRIBUTING.md", "docs/*.md", "docs/*/*.md", "examples/README.md", "examples/*/README.md"} {
		for _, path := range must(filepath.Glob(checkout + pattern))(t) {
			pages = append(pages, page{strings.TrimPrefix(path, checkout), string(must(os.ReadFile(path))(t))})
		}
	}
	return pages
}

// A block is a page's code, fenced or indented. The text before it may say to save it as a file.
type block struct{ file, language, code string }

var (
	blockPattern = regexp.MustCompile("(?m)(?:Save this as `(.+)`:\n\n)?^```(\\w*)\n((?s:.*?))^```$|^\n((?: {4,}.*\n)+)")
	indentation  = regexp.MustCompile(`(?m)^ +`)
)

func (p page) blocks() (blocks []block) {
	for _, parts := range blockPattern.FindAllStringSubmatch(p.text, -1) {
		blocks = append(blocks, block{parts[1], parts[2], parts[3] + indentation.ReplaceAllString(parts[4], "")})
	}
	return blocks
}

func (p page) prose() string { return blockPattern.ReplaceAllString(p.text, "") }

func TestTheManualsJobFilesLoad(t *testing.T) {
	for _, page := range manual(t) {
		for _, block := range page.blocks() {
			if block.language != "toml" {
				continue
			}
			job := block.code
			for key, has := range map[string]string{"output": `^output *=`, "input": `^input *=`, "mapper": `^mapper *=|^\[\[`} {
				if !regexp.MustCompile("(?m)" + has).MatchString(block.code) { // It shows only a part of a job.
					job = key + " = \"some-" + key + "\"\n" + job
				}
			}
			path := filepath.Join(t.TempDir(), "job.toml")
			if err := os.WriteFile(path, []byte(job), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := conf.Load(path); err != nil {
				t.Errorf("%s: %v, in\n%s", page.name, err, job)
			}
		}
	}
}

func TestTheManualNamesOnlyCommandsThatExist(t *testing.T) {
	makefile := string(must(os.ReadFile(checkout + "Makefile"))(t))
	for _, page := range manual(t) {
		for _, mention := range regexp.MustCompile("(?m)(?:`|^ {4,}|^|sudo )make ([a-z][a-z0-9-]*)(?:`|$| [A-Z#]|  )").FindAllStringSubmatch(page.text, -1) {
			if !strings.Contains(makefile, "\n"+mention[1]+":") {
				t.Errorf("%s: the Makefile has no %s", page.name, mention[1])
			}
		}
		for _, mention := range regexp.MustCompile("`sluice ([a-z][^`]*)`").FindAllStringSubmatch(page.prose(), -1) {
			words := strings.Fields(mention[1])
			command, rest, _ := newRoot().Find(words)
			if !command.HasParent() || command.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z]+$`).MatchString(rest[0]) {
				t.Errorf("%s: there is no command %s", page.name, mention[0])
			}
			for _, word := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(mention[1], -1) {
				if word[1] != "help" && command.Flags().Lookup(word[1]) == nil {
					t.Errorf("%s: %s has no %s", page.name, command.CommandPath(), word[0])
				}
			}
		}
	}
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	var everything string
	for _, page := range manual(t) {
		everything += page.text
	}
	commands := string(must(os.ReadFile(checkout + "docs/reference/command-line.md"))(t))
	for _, command := range allCommands(newRoot())[1:] {
		if command.IsAvailableCommand() && !regexp.MustCompile("[ `|]"+command.Name()+"[ `\\\\]").MatchString(commands) {
			t.Errorf("docs/reference/command-line.md lacks %s", command.CommandPath())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !regexp.MustCompile("--" + flag.Name + "[^a-z-]").MatchString(everything) {
				t.Errorf("no page has %s --%s", command.CommandPath(), flag.Name)
			}
		})
	}
}
