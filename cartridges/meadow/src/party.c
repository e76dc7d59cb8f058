/* The player's creatures and money, the party page, and the box. */

#include <string.h>

#include "meadow.h"

#define MOST_CREATURES 2 /* The starter and the one that is for sale. */
#define LIST_TOP 3
#define ROWS_PER_MEMBER 4

/* By species number. */
const Species species[] = {
    {"", 0, 0},         {"CLOVIT", 5, 3},  {"DOZEL", 5, 2},  {"BURRLE", 5, 2},
    {"MOTHLET", 4, 2},  {"PLOPPER", 6, 2}, {"OWLDER", 6, 2}, {"THORNOX", 12, 2},
};

static Creature box[MOST_CREATURES - 1];

u8 full_hp(u8 kind, u8 level) {
    return species[kind].base_hp + species[kind].hp_per_level * level;
}

static void list_species(void) {
    memset(party_species, 0, MOST_CREATURES + 1);
    for (u8 slot = 0; slot < party_count; slot++) party_species[slot] = party[slot].species;
    party_species[party_count] = END;
}

void join_party(u8 kind, u8 level) {
    Creature *member = party + party_count++;
    member->species = kind;
    member->level = level;
    member->hp = member->max_hp = full_hp(kind, level);
    dex_owned |= 1 << (kind - 1);
    dex_seen |= dex_owned;
    list_species();
}

void heal_party(void) {
    for (u8 slot = 0; slot < party_count; slot++) party[slot].hp = party[slot].max_hp;
}

Creature *first_standing(void) {
    for (u8 slot = 0; slot < party_count; slot++) {
        if (party[slot].hp) return party + slot;
    }
    return 0;
}

static u8 from_bcd(u8 digits) {
    return (digits >> 4) * 10 + (digits & 15);
}

static u8 to_bcd(u8 number) {
    u8 tens = 0;
    for (; number >= 10; number -= 10) tens += 0x10;
    return tens | number;
}

/* All the money in the game comes to less than 10,000, so the first two digits stay 0. */
u16 money(void) {
    return from_bcd(money_bcd[1]) * 100 + from_bcd(money_bcd[2]);
}

void set_money(u16 coins) {
    u8 hundreds = coins / 100;
    money_bcd[1] = to_bcd(hundreds);
    money_bcd[2] = to_bcd(coins - hundreds * 100);
}

static void print_member(u8 place, const Creature *member) {
    move_pen(3, LIST_TOP + place * ROWS_PER_MEMBER);
    print(species[member->species].name);
    print(" L");
    print_number(member->level);
    print("\n");
    print_health(member->hp, member->max_hp);
}

static void draw_party(const char *heading) {
    draw_frame(0, ROWS - TEXT_ROWS);
    print(heading);
    for (u8 slot = 0; slot < party_count; slot++) print_member(slot, party + slot);
}

void show_party(void) {
    draw_party("YOUR PARTY");
    draw_frame(ROWS - TEXT_ROWS, TEXT_ROWS);
    print("Coins: ");
    print_number(money());
    print(badges ? "\n\nBadge: THORN" : "\n\nBadge: none yet");
    open_page(ROWS, MODE_MENU);
    while (!(wait_press() & (PAD_A | PAD_B | PAD_START))) {}
    close_page();
}

/* Somebody who can fight must stay. */
static bool store(u8 slot) {
    if (party_count < MOST_CREATURES || !party[1 - slot].hp) return false;
    memcpy(box, party + slot, sizeof(Creature));
    if (slot == 0) memcpy(party, party + 1, sizeof(Creature));
    memset(party + 1, 0, sizeof(Creature));
    party_count--;
    box_count++;
    list_species();
    return true;
}

static void take_back(void) {
    memcpy(party + party_count, box, sizeof(Creature));
    party_count++;
    box_count--;
    list_species();
}

/* The list is the party, and then what is stored. */
void use_box(void) {
    const char *news = "Choose a creature.";
    cursor = 0;
    for (;;) {
        draw_party("THE BOX");
        if (box_count) {
            print_member(party_count, box);
            print(" STORED");
        }
        page[LIST_TOP + cursor * ROWS_PER_MEMBER][1] = '>';
        draw_frame(ROWS - TEXT_ROWS, TEXT_ROWS);
        print(news);
        print(cursor < party_count ? "\n\nA: store it" : "\n\nA: take it back");
        print("\nB: leave");
        open_page(ROWS, MODE_MENU);

        u8 button;
        do button = wait_press() & (PAD_A | PAD_B | PAD_UP | PAD_DOWN);
        while (!button);
        if (button == PAD_B) break;
        if (button == PAD_UP) {
            cursor = 0;
        } else if (button == PAD_DOWN) {
            cursor = party_count + box_count - 1;
        } else if (cursor < party_count) {
            news = store(cursor) ? "Stored." : "It has to stay.";
        } else {
            take_back();
            news = "Taken back.";
        }
    }
    close_page();
}
