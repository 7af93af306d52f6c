package slurm

import (
	"os"
	"slices"
	"strings"
)

// moduleVariables are those through which Lmod, Environment Modules, Spack and Conda make libraries and packages
// findable. PATH is not among them, since commands always get their executor's. The rest of the environment is left
// out as in any run: it holds secrets, and values that differ in each allocation and would prevent reuse.
var moduleVariables = []string{
	"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH",
	"PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "EBPYTHONPREFIXES", "VIRTUAL_ENV", "CONDA_PREFIX",
	"R_HOME", "R_LIBS", "R_LIBS_SITE", "R_LIBS_USER", "PERL5LIB", "RUBYLIB", "GEM_HOME", "GEM_PATH", "NODE_PATH",
	"JAVA_HOME", "CLASSPATH", "JULIA_DEPOT_PATH", "JULIA_LOAD_PATH", "TCLLIBPATH", "LUA_PATH", "LUA_CPATH",
	"CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "MKLROOT", "HDF5_PLUGIN_PATH", "GDAL_DATA", "PROJ_DATA", "PROJ_LIB",
}

// easyBuildPrefix starts the variable in which each of EasyBuild's modules names its folder.
const easyBuildPrefix = "EBROOT"

// Modules returns the variables of this process that tell programs where their libraries and packages are.
func Modules() map[string]string {
	found := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(moduleVariables, name) || strings.HasPrefix(name, easyBuildPrefix) {
			found[name] = value
		}
	}
	return found
}
