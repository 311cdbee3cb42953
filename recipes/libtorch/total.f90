real(c_float) function total(values, count) bind(c)
  use iso_c_binding
  integer(c_int), value :: count
  real(c_float), intent(in) :: values(count)
  total = sum(values)
end function
