package machine

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// GPUVariable tells CUDA, and the libraries that follow it, which GPUs a process may use.
const GPUVariable = "CUDA_VISIBLE_DEVICES"

// defaultGPUs returns the GPUs that the value of GPUVariable names or, if it is not set, those in the folder of devices.
func defaultGPUs(visible string, isSet bool, devices fs.FS) []string {
	if isSet {
		// CUDA stops at the first entry that names no GPU, which is how "-1" and Slurm's "NoDevFiles" hide them all.
		gpus := []string{}
		for name := range strings.SplitSeq(visible, ",") {
			name, valid := gpuName(name)
			if !valid {
				break
			}
			if !slices.Contains(gpus, name) {
				gpus = append(gpus, name)
			}
		}
		return gpus
	}
	// CUDA numbers the GPUs that it can open from zero, so a container that has only nvidia2 and nvidia3 has GPUs 0 and 1.
	found, _ := fs.Glob(devices, "nvidia[0-9]*") // The pattern is valid.
	var gpus []string
	for index := range found {
		gpus = append(gpus, strconv.Itoa(index))
	}
	return gpus
}

// gpuName returns the plain form of an index or a UUID, and reports whether the text is one.
func gpuName(text string) (name string, valid bool) {
	name = strings.TrimSpace(text)
	index, err := strconv.ParseUint(name, 10, 16)
	if err == nil {
		return strconv.FormatUint(index, 10), true
	}
	isOdd := func(r rune) bool { return r <= ' ' || r > '~' }
	return name, (strings.HasPrefix(name, "GPU-") || strings.HasPrefix(name, "MIG-")) && !strings.ContainsFunc(name, isOdd)
}

// AddGPUs adds the GPUs of a list such as "0,1" to the Resources. An empty list, or "none", says that there are none.
func (r *Resources) AddGPUs(list string) error {
	if r.GPUs == nil {
		r.GPUs = []string{}
	}
	if strings.TrimSpace(list) == "" || list == "none" {
		return nil
	}
	for text := range strings.SplitSeq(list, ",") {
		name, valid := gpuName(text)
		switch {
		case !valid:
			return fmt.Errorf(`expected GPUs' numbers such as 0,1, their UUIDs as nvidia-smi -L shows them, or "none", not %q`, name)
		case slices.Contains(r.GPUs, name):
			return fmt.Errorf("GPU %s is named twice", name)
		}
		r.GPUs = append(r.GPUs, name)
	}
	return nil
}
