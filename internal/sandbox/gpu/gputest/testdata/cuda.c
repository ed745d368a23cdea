/* A stand-in for the two functions of NVIDIA's driver library that say whether it works. DEV is the folder of the device files. */
#include <stdio.h>
#include <unistd.h>

enum { SUCCESS = 0, NO_DEVICE = 100 };

int cuDeviceGetCount(int *count) {
	char name[4096];
	*count = 0;
	for (int minor = 0; minor < 16; minor++) {
		snprintf(name, sizeof name, "%s/nvidia%d", DEV, minor);
		*count += access(name, R_OK) == 0;
	}
	return SUCCESS;
}

int cuInit(unsigned flags) {
	return access(DEV "/nvidia-uvm", R_OK) == 0 ? SUCCESS : NO_DEVICE;
}
