// Package hadoopconf loads Hadoop's configuration properties from XML files and -D options. It handles
// deprecated property names, includes, final properties and ${name} references, and resolves paths against
// fs.defaultFS. The HDFS store, sluice streaming and sluice fs all use it.
//
//	config, err := hadoopconf.Load(hadoopconf.Generic{Definitions: []string{"dfs.replication=2"}})
//	replication := config.Get("dfs.replication", "3")
package hadoopconf

import (
	"maps"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
)

// maxExpansions stops the expansion of properties that refer to each other. Hadoop has the same limit.
const maxExpansions = 20

var reference = regexp.MustCompile(`\$\{([^}$ ]+)\}`)

// A Config is a set of properties, stored under their current, not their deprecated, names.
type Config struct {
	values map[string]string
	// site marks the properties whose value comes from the site files, such as core-site.xml.
	site map[string]bool
	// final marks the properties that a later file cannot override.
	final map[string]bool
	// implied holds the values that ${name} expands to if the property is not set.
	implied map[string]string
}

// Add overrides existing properties with those in layer. If layer has both the deprecated and the current
// name of a property, the current one wins.
func (c *Config) Add(layer map[string]string) {
	for name, value := range layer {
		current := currentName(name)
		if _, both := layer[current]; current == name || !both {
			c.Set(current, value)
		}
	}
}

// Set sets a property. An empty value restores the default, as it does for Hadoop's tasks.
func (c *Config) Set(name, value string) {
	delete(c.site, name)
	if value == "" {
		delete(c.values, name)
	} else {
		c.values[name] = value
	}
}

// Imply sets the values that references to unset properties expand to.
func (c *Config) Imply(defaults map[string]string) { c.implied = defaults }

// Get returns a property's expanded value, or fallback if it is not set.
func (c *Config) Get(name, fallback string) string {
	if value, ok := c.values[name]; ok {
		return c.Expand(value)
	}
	return fallback
}

// Names lists the properties that are set, in order.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.values)) }

// FromSite reports whether a property's value describes the installation rather than this job.
func (c *Config) FromSite(name string) bool { return c.site[name] }

// Expand replaces each ${name} in text, from the left, and stops at the first that is unknown.
func (c *Config) Expand(text string) string {
	for range maxExpansions {
		at := reference.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		value, known := c.lookUp(text[at[2]:at[3]])
		if !known || strings.Contains(value, text[at[0]:at[1]]) {
			break
		}
		text = text[:at[0]] + value + text[at[1]:]
	}
	return text
}

func (c *Config) lookUp(name string) (string, bool) {
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		return lookUpVariable(variable)
	}
	switch name { // Java's system properties take precedence.
	case "user.name":
		return User(), true
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "user.dir":
		folder, err := os.Getwd()
		return folder, err == nil
	case "java.io.tmpdir":
		return "/tmp", true
	}
	value, ok := c.values[currentName(name)]
	if !ok {
		value, ok = c.implied[currentName(name)]
	}
	return value, ok
}

// lookUpVariable reads NAME, NAME-default or NAME:-default as a shell would.
func lookUpVariable(spec string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(spec, "-")
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	value, set := os.LookupEnv(name)
	if hasFallback && (!set || emptyIsUnset && value == "") {
		return fallback, true
	}
	return value, set
}

// User returns the user name that Hadoop would use for this process.
func User() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "nobody"
}
