package hadoopconf

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/htmlindex"
)

// Generic holds Hadoop's generic options, which every Hadoop command accepts.
type Generic struct {
	// Files are the values of -conf, and Definitions the name=value of -D. Later ones win.
	Files, Definitions []string
}

// Load reads the site's files (core-site.xml and so on), and then the command line's files and definitions.
func Load(options Generic) (*Config, error) {
	c := &Config{values: map[string]string{}, site: map[string]bool{}, final: map[string]bool{}}
	if err := c.addSite(siteFolder()); err != nil {
		return nil, err
	}
	for _, path := range options.Files {
		if err := c.addFile(path); err != nil {
			return nil, err
		}
	}
	layer := map[string]string{}
	for _, definition := range options.Definitions {
		if name, value, ok := strings.Cut(definition, "="); ok {
			layer[strings.TrimSpace(name)] = value
		}
	}
	c.Add(layer)
	return c, nil
}

// siteFolder looks for the site's files where Hadoop's scripts and distributions put them. It returns "" if
// there are none.
func siteFolder() string {
	if folder := os.Getenv("HADOOP_CONF_DIR"); folder != "" {
		return folder
	}
	folders := []string{"/etc/hadoop/conf"}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		folders = slices.Insert(folders, 0, filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf"))
	}
	for _, folder := range folders {
		if slices.ContainsFunc(siteFiles, func(name string) bool { return mayExist(filepath.Join(folder, name)) }) {
			return folder
		}
	}
	return ""
}

var siteFiles = []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"}

// mayExist is also true for a file that cannot be examined, so that reading it reports the cause.
func mayExist(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

func (c *Config) addSite(folder string) error {
	if folder == "" {
		return nil
	}
	for _, name := range siteFiles {
		path := filepath.Join(folder, name)
		if !mayExist(path) {
			continue
		}
		if err := c.addFile(path); err != nil {
			return err
		}
	}
	for name := range c.values {
		c.site[name] = true
	}
	return nil
}

// An element is any XML element of a configuration file. A property's fields may be children or attributes.
type element struct {
	XMLName xml.Name
	Href    string `xml:"href,attr"`

	Name       string `xml:"name"`
	Value      string `xml:"value"`
	Final      string `xml:"final"`
	ShortName  string `xml:"name,attr"`
	ShortValue string `xml:"value,attr"`
	ShortFinal string `xml:"final,attr"`

	Children []element `xml:",any"`
}

func (c *Config) addFile(path string) error {
	properties, err := readFile(path, nil)
	if err != nil {
		return err
	}
	layer := map[string]string{}
	for _, property := range properties {
		name, value := strings.TrimSpace(property.Name+property.ShortName), property.Value+property.ShortValue
		if value != "" && !c.final[currentName(name)] {
			layer[name] = value
		}
		if property.Final+property.ShortFinal == "true" {
			c.final[currentName(name)] = true
		}
	}
	c.Add(layer)
	return nil
}

// readFile returns a file's properties in order, including those of the files that it includes.
func readFile(path string, includers []string) ([]element, error) {
	const deepest = 10
	if slices.Contains(includers, path) || len(includers) > deepest {
		return nil, fmt.Errorf("%s includes itself", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read properties: %w", err)
	}
	defer file.Close() //nolint:errcheck // The file was only read.
	decoder := xml.NewDecoder(bufio.NewReader(file))
	decoder.CharsetReader = recode
	var root element
	if err := decoder.Decode(&root); err != nil {
		return nil, fmt.Errorf("%s is not a Hadoop configuration file: %w", path, err)
	}
	if name := root.XMLName.Local; name != "configuration" && includers == nil {
		return nil, fmt.Errorf("%s is not a Hadoop configuration file: it starts with <%s>, not <configuration>", path, name)
	}
	return root.properties(append(includers, path))
}

// properties returns the properties at or below an element. files is the chain of includes that led to it.
func (e element) properties(files []string) (found []element, err error) {
	switch e.XMLName.Local {
	case "property":
		return []element{e}, nil
	case "include":
		_, path := Split(e.Href)
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(files[len(files)-1]), path)
		}
		hasFallback := len(e.Children) > 0
		if found, err = readFile(path, files); !hasFallback || !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
	}
	for _, child := range e.Children {
		more, err := child.properties(files)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func recode(charset string, input io.Reader) (io.Reader, error) {
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(input), nil
}
