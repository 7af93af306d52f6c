//go:build storage

package storage

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/internal/storage/storagetest"
)

// The host is this machine, behind a stand-in for ssh that counts the bytes sent to it.
func TestALaunchedHostUsesAStoreWithOrWithoutItsOwnAccess(t *testing.T) {
	for name, newPlace := range map[string]storagetest.Factory{"s3": storagetest.S3, "hdfs": storagetest.HDFS} {
		t.Run(name, func(t *testing.T) {
			s, text := newSite(t, newPlace), numbered(linesInBlock)
			s.place.Put(t, "in", text)
			s.job("input = '@/in'\noutput = '@/out'\nif_exists = 'replace'\n[[step]]\nname = 'a'\nmapper = 'cat -'\n[[step]]\nname = 'b'\nreducers = 2\ntotal_order = true")
			// The host without access keeps the address of the test's S3 server, so that it calls no other.
			s.Write("bin/ssh", fmt.Sprintf(`#!/bin/bash
[[ $* != *stranger* ]] || export AWS_SECRET_ACCESS_KEY=wrong HADOOP_CONF_DIR=%q
exec sh < <(exec tee %q)
`, s.Path("bin"), s.Path("sent")))
			if err := os.Chmod(s.Path("bin/ssh"), 0o755); err != nil {
				t.Fatal(err)
			}
			s.Env = append(s.Env, "PATH="+s.Path("bin")+":"+os.Getenv("PATH"))
			for _, host := range []string{"stranger", "trusted"} {
				s.run("--ssh", host)
				s.wantOutput("out", text)
				sent, err := os.ReadFile(s.Path("sent"))
				middle := text[len(text)/2:][:200]
				if err != nil || strings.Contains(string(sent), middle) != (host == "stranger") || strings.Contains(string(sent), os.Getenv("AWS_SECRET_ACCESS_KEY")) {
					t.Errorf("the %s host was sent the wrong things, in %d bytes (%v)", host, len(sent), err)
				}
			}
		})
	}
}
