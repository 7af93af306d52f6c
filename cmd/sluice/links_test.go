package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for _, from := range pages {
		if strings.HasPrefix(from.name, "docs/") && !strings.Contains(pages[0].text, "("+from.name+")") {
			t.Errorf("the README does not list %s", from.name)
		}
		for _, link := range regexp.MustCompile(`]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(from.prose(), -1) {
			target := checkout + from.name
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(target), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", from.name, err)
			} else if link[2] != "" && !slices.Contains(anchors(string(must(os.ReadFile(target))(t))), link[2]) {
				t.Errorf("%s: %s has no heading #%s", from.name, target, link[2])
			}
		}
	}
}

// anchors gives the names that GitHub makes of headings.
func anchors(text string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(plain, " ", "-"))
	}
	return names
}
