! Allocates arrays of 8,000 and 400 bytes in one region.
program arrays
    use caliper_mod
    implicit none
    real(8), allocatable, volatile :: field(:, :)
    integer(4), allocatable, volatile :: numbers(:)

    call cali_begin_region('arrays')
    allocate (field(10, 100), numbers(100))
    field(1, 1) = 1
    numbers(1) = 2
    deallocate (field, numbers)
    call cali_end_region('arrays')
    call cali_begin_region('end')
    call cali_end_region('end')
end program
