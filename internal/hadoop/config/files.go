package config

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// Generic holds the options that every Hadoop command takes.
type Generic struct {
	// Files are the values of -conf, and Definitions the name=value of -D. Later ones win.
	Files, Definitions []string
}

// Load reads the site's files from HADOOP_CONF_DIR, then what the command line adds.
func Load(options Generic) (*Config, error) {
	c := &Config{values: map[string]string{}, site: map[string]bool{}}
	if err := c.addSite(os.Getenv("HADOOP_CONF_DIR")); err != nil {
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

func (c *Config) addSite(folder string) error {
	if folder == "" {
		return nil
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"} {
		if err := c.addFile(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for name := range c.values {
		c.site[name] = true
	}
	return nil
}

type document struct {
	XMLName    xml.Name `xml:"configuration"`
	Properties []struct {
		Name       string `xml:"name"`
		Value      string `xml:"value"`
		ShortName  string `xml:"name,attr"`
		ShortValue string `xml:"value,attr"`
	} `xml:"property"`
	Includes []struct{} `xml:"include"`
}

func (c *Config) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read properties: %w", err)
	}
	defer file.Close()
	decoder := xml.NewDecoder(bufio.NewReader(file))
	decoder.CharsetReader = recode
	var parsed document
	if err := decoder.Decode(&parsed); err != nil {
		return fmt.Errorf("%s is not a Hadoop configuration file: %w", path, err)
	}
	if len(parsed.Includes) > 0 {
		return fmt.Errorf("%s: xi:include is not supported; name the included file with -conf", path)
	}
	layer := map[string]string{}
	for _, property := range parsed.Properties {
		if value := property.Value + property.ShortValue; value != "" {
			layer[strings.TrimSpace(property.Name+property.ShortName)] = value
		}
	}
	c.Add(layer)
	return nil
}

func recode(charset string, input io.Reader) (io.Reader, error) {
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(input), nil
}
