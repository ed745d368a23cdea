package task

// Environment is the software and hardware, the same for attempt and replay.
type Environment struct {
	// Image is the name of a container image, or the absolute path of an archive that holds one. It wins over a Dockerfile.
	Image string
	// Recipe is the Dockerfile, environment.yml or requirements.txt to build.
	Recipe string
	// Context is the folder that a Dockerfile is built from. It defaults to the Recipe's.
	Context string
	// BuildTimeoutSeconds bounds fetching and building. Zero means no limit.
	BuildTimeoutSeconds float64
	// Compose is a Compose file. Commands run in its service "main", which it
	// may describe in part: Image or Recipe fills in the rest.
	Compose string
	// ComposeEnv (NAME=value) is all that the Compose file can read, besides CONTEXT_DIR, MAIN_IMAGE_NAME,
	// PREBUILT_IMAGE_NAME, CPUS and MEMORY. Values that differ by trial are appended to sandbox.Spec.Compose.Env.
	ComposeEnv []string
	// Container asks for what only a container engine gives: the image's own
	// entry point and user, and files and processes that belong to several users.
	Container bool
	// Workdir and User are those of commands that name none. Empty means the image's own.
	Workdir, User string
	// Env holds NAME=value settings.
	Env []string
	// Inputs are large data, which are fetched once and never copied.
	Inputs []Input
	// Mounts are folders or files of the host that the user has shown, read-only, to every sandbox.
	Mounts    []Share
	Resources Resources
}

// An Input is a large file, or a folder of the host, that is shown read-only.
type Input struct {
	// Exactly one of URL and Path (absolute) is set.
	URL, Path string
	// SHA256 is the hash of the content, in lower-case hexadecimal.
	SHA256 string
	// Unpack shows an archive's contents instead of the archive.
	Unpack bool
	// Mount is where it appears in the sandbox.
	Mount string
}

// Resources are what a sandbox gets. Zero means unspecified.
type Resources struct {
	CPUs           float64  `json:"cpus,omitempty"`
	MemoryMB       int64    `json:"memory_mb,omitempty"`
	SharedMemoryMB int64    `json:"shared_memory_mb,omitempty"`
	GPUs           int      `json:"gpus,omitempty"`
	GPUTypes       []string `json:"gpu_types,omitempty"`
}
