! A module procedure that takes all the time.
module heat
  implicit none
contains
  subroutine relax(residual)
    real(8), volatile :: residual
    integer :: sweep
    do sweep = 1, 1000000
      residual = residual * 0.5d0 + 1
    end do
  end subroutine
end module

program plate
  use heat
  implicit none
  real(8), volatile :: residual = 1
  real :: seconds = 0
  do while (seconds < 0.25)
    call relax(residual)
    call cpu_time(seconds)
  end do
end program
