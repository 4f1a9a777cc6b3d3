# An ordinary build, which knows nothing of Stagescope.
FC = gfortran
FLAGS = -O2 -g -fopenmp

all: reference port

reference: reference.o
	$(FC) $(FLAGS) $^ -o $@

port: port.o
	$(CC) $(FLAGS) $^ -o $@ -lm

%.o: %.f90
	$(FC) $(FLAGS) -c $< -o $@

%.o: %.c
	$(CC) $(FLAGS) -MMD -c $< -o $@
