/* Heat spreading through a plate, on all cores, with annotated regions. `make demo` profiles it. */

#include <caliper/cali.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIDE = 1024, STEPS = 600, STEPS_PER_CHECK = 10, STEPS_PER_SAVE = 200 };

typedef double Row[SIDE];

static double conductivity(double temperature) { return 0.2 / sqrt(1.0 + 0.01 * temperature); }

static double laplacian(Row *plate, int y, int x) {
    return plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1] - 4.0 * plate[y][x];
}

static void initialize(Row *plate) {
    CALI_MARK_FUNCTION_BEGIN;
#pragma omp parallel for
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            plate[y][x] = 20.0 + 500.0 * exp(-hypot(x - SIDE / 2, y - SIDE / 2) / 100.0);
    CALI_MARK_FUNCTION_END;
}

static void diffuse(Row *from, Row *to) {
    CALI_MARK_FUNCTION_BEGIN;
#pragma omp parallel for
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            to[y][x] = from[y][x] + conductivity(from[y][x]) * laplacian(from, y, x);
    CALI_MARK_FUNCTION_END;
}

static double entropy(Row *plate) {
    CALI_MARK_FUNCTION_BEGIN;
    double sum = 0.0;
#pragma omp parallel for reduction(+ : sum)
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            sum += log(273.15 + plate[y][x]);
    CALI_MARK_FUNCTION_END;
    return sum / (SIDE * SIDE);
}

int main(void) {
    /* The workers' samples count toward the regions that the main thread opens. */
    cali_config_preset("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process");
    CALI_MARK_FUNCTION_BEGIN;

    Row *plates[2] = {calloc(SIDE, sizeof(Row)), calloc(SIDE, sizeof(Row))};
    if (!plates[0] || !plates[1]) {
        perror("heat");
        return EXIT_FAILURE;
    }
    initialize(plates[0]);

    double mean_entropy = 0.0;
    CALI_MARK_LOOP_BEGIN(steps, "time steps");
    for (int step = 1; step <= STEPS; step++) {
        diffuse(plates[(step + 1) % 2], plates[step % 2]);
        if (step % STEPS_PER_CHECK == 0)
            mean_entropy = entropy(plates[step % 2]);
        if (step % STEPS_PER_SAVE == 0) {
            /* Stands in for a slow file system: the report shows it as waiting. */
            CALI_WRAP_STATEMENT("save", usleep(100 * 1000));
        }
    }
    CALI_MARK_LOOP_END(steps);

    printf("After %d steps: %.2f degrees at the centre, mean entropy %.4f\n\n", STEPS,
           plates[STEPS % 2][SIDE / 2][SIDE / 2], mean_entropy);
    free(plates[0]);
    free(plates[1]);
    CALI_MARK_FUNCTION_END;
    return EXIT_SUCCESS;
}
