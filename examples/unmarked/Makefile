# An ordinary build, which knows nothing of Stagescope.
FC = gfortran
FLAGS = -O2 -g -fopenmp

all: reference port

reference: reference.o
	$(FC) $(FLAGS) $^ -o $@

port: port.o
	$(CXX) $(FLAGS) $^ -o $@

%.o: %.f90
	$(FC) $(FLAGS) -c $< -o $@

%.o: %.cpp
	$(CXX) $(FLAGS) -MMD -c $< -o $@
